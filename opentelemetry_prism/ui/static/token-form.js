// Asks for the token where the reader is. Behind a proxy the printed URL is of another host, and has no run in it.

import { keepToken, token, tokenIn, viewHref } from "./address.js";
import { lacksToken } from "./api.js";
import { h } from "./dom.js";

export function tokenForm(refresh) {
  const submit = (event) => {
    event.preventDefault();
    const given = event.target.elements.token.value.trim();
    keepToken(tokenIn(given) ?? given);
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

/** A run's page needs no token, but without one it cannot tell whether the run has a trajectory. */
export const tokenHint = ({ panel, address: { view, run } }) =>
  view === "runs" &&
  run &&
  panel?.trajectories &&
  lacksToken() &&
  h(
    "p.token-hint",
    { key: "token-hint" },
    token() ? "This tab's token is wrong or old" : "This tab has no token",
    ", so trajectories are hidden. ",
    h("a", { href: viewHref("trajectories", { run }) }, "Give the token"),
  );
