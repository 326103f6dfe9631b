// Asks for the token where the reader is. Behind a proxy the printed URL is of another host, and has no run in it.

import { keepToken } from "./address.js";
import { h } from "./dom.js";

export function tokenForm(refresh) {
  const submit = (event) => {
    event.preventDefault();
    const given = event.target.elements.token.value.trim();
    keepToken(new URLSearchParams(given.split("#")[1]).get("token") ?? given);
    refresh();
  };
  return h(
    "form.token",
    { onsubmit: submit },
    h(
      "label",
      null,
      "Or paste that URL, or its token, to stay on this page ",
      h("input", { name: "token", type: "password", autocomplete: "off", required: "" }),
    ),
    h("button.button", null, "Open"),
  );
}
