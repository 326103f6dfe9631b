// The controls that choose runs. Each has a key in the address, and all are applied by the server.

import { amend } from "../address.js";
import { h } from "../dom.js";

const STATUSES = ["running", "succeeded", "failed", "lost", "cancelled", "suspended", "denied", "exhausted"];
const SORTS = {
  "": "Newest",
  duration: "Longest",
  cost: "Dearest",
  tokens: "Most tokens",
  turns: "Most turns",
};
const EXACT = {
  session: "Session",
  user: "User",
  tenant: "Tenant",
  agent: "Agent",
  model: "Model",
  tool: "Tool",
  service_version: "Version",
  host: "Host",
  rating: "Rating",
};
export const FILTERS = ["q", "status", "service", "without", ...Object.keys(EXACT)];
export const NO_FILTERS = Object.fromEntries([...FILTERS, "offset"].map((key) => [key, null]));
let unfolded = false;

/** A run must have each word of `q`. */
export function filterQuery(address) {
  const { q, ...rest } = Object.fromEntries(
    FILTERS.map((key) => [key, address[key]?.trim() ? address[key] : null]),
  );
  return { ...rest, search: q?.trim().split(/\s+/) };
}

export function filterControls({ choices, runs }, { address, redraw, refresh }) {
  const change = (changes) => {
    amend({ ...changes, offset: null });
    redraw();
    refresh();
  };
  const set = (key) => (event) => change({ [key]: event.target.value });
  const select = (key, name, options) =>
    h(
      "select",
      { "aria-label": name, value: address[key] ?? "", onchange: set(key) },
      options.map(([value, text]) => h("option", { key: value, value }, text)),
    );
  const among = (key, name, values) =>
    select(key, name, [
      ["", `Any ${key}`],
      ...[...new Set([...values, address[key]])].filter(Boolean).map((value) => [value, value]),
    ]);
  const suggested = (key) =>
    choices[key] ??
    runs.flatMap((run) => ({ model: run.models, tool: Object.keys(run.tool_counts) })[key] ?? run[key] ?? []);
  const field = ([key, name]) =>
    h(
      "label",
      null,
      name,
      h("input", {
        type: key === "rating" ? "number" : "text",
        step: "any",
        list: `${key}-values`,
        value: address[key] ?? "",
        oninput: set(key),
      }),
      h(
        "datalist",
        { id: `${key}-values` },
        [...new Set(suggested(key))].map((value) => h("option", { value })),
      ),
    );
  const chip = ([key, name]) =>
    address[key] &&
    h(
      "button.pill.filter-chip",
      {
        key,
        "aria-label": `Remove the filter ${name} ${address[key]}`,
        onclick: () => change({ [key]: null }),
      },
      h("span.clip", null, `${name} ${address[key]}`),
      "✕",
    );
  const fold = () => {
    unfolded = !unfolded;
    redraw();
  };
  return h(
    "header.run-filters",
    null,
    h("input", {
      type: "search",
      "aria-label": "Filter runs",
      placeholder: "Name, id, model, tool or error",
      value: address.q ?? "",
      oninput: set("q"),
    }),
    among("status", "Status", STATUSES),
    among("service", "Service", choices.service),
    select("sort", "Sort", Object.entries({ ...SORTS, ...(address.session && { "": "In order" }) })),
    h("button.button", { "aria-expanded": unfolded, onclick: fold }, "More filters"),
    Object.entries({ ...(!unfolded && EXACT), without: "Without" }).map(chip),
    unfolded && h("div.exact", { key: "exact" }, Object.entries(EXACT).map(field)),
  );
}

export const isFiltered = (address) => FILTERS.some((key) => address[key]);
