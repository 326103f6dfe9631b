// The filters, and the pickers that lead from a repo to an issue to a run.

import { amend, go } from "../address.js";
import { h } from "../dom.js";
import { joined } from "../format.js";
import { agent, ended, gist, issueName } from "./trajectory-words.js";

export const FILTERS = ["text", "repo", "issue", "backend", "role", "stage", "status", "hide_fixtures"];
export const PAGE = 200;
const NONE = "(none)";
// A search reads the file, so it waits for a pause in the typing.
const PAUSE_MS = 250;
const AFRESH = { run: null, trace: null, offset: null };
let typing;

export const runAddress = (run) => ({ run: run.run_id, trace: run.trace_id });

export function controls({ choices, runs, summary }, chosen, { address, redraw, refresh }) {
  const typed = (key, label, placeholder) =>
    h(`input.${key}`, {
      type: "search",
      "aria-label": label,
      placeholder,
      value: address[key] ?? "",
      oninput: (event) => {
        amend({ ...AFRESH, [key]: event.target.value });
        redraw();
        clearTimeout(typing);
        typing = setTimeout(refresh, PAUSE_MS);
      },
    });
  const choice = (key, label, { value = address[key] ?? "", name = String } = {}) => {
    // The address may spell a value in another case, or name one that the file does not have.
    const spelt = choices[key].map((each) => (each.toLowerCase() === value.toLowerCase() ? value : each));
    const values = [...new Set([...spelt, value].filter(Boolean))];
    return select(label, value, (picked) => go({ ...AFRESH, [key]: picked }), [
      ["", `Any ${key}`],
      ...values.map((each) => [each, each === NONE ? `No ${key}` : name(each)]),
    ]);
  };
  const issue = (address.issue ?? "").trim().replace(/^#/, "");
  const hide = (event) => go({ ...AFRESH, hide_fixtures: event.target.checked && "true" });
  return [
    h(
      "header.filters",
      null,
      typed("text", "Search", "Search any text"),
      typed("issue", "Issue number", "#issue"),
      choice("status", "Status"),
      choice("backend", "Backend"),
      choice("role", "Role"),
      choice("stage", "Stage"),
    ),
    h(
      "div.filters.pickers",
      { role: "group", "aria-label": "Pick a run" },
      choice("repo", "Repo"),
      h("i.chevron"),
      choice("issue", "Issue", { value: issue, name: issueName }),
      h("i.chevron"),
      runPicker(runs, summary.runs, chosen?.record, address),
      h(
        "label",
        null,
        h("input", { type: "checkbox", checked: Boolean(address.hide_fixtures), onchange: hide }),
        "Hide fixtures",
      ),
    ),
  ];
}

/** Each option's value is the change that it makes to the address. Those at the ends turn the page. */
function runPicker(runs, matches, record, address) {
  const from = Number(address.offset) || 0;
  const valueOf = ({ run = null, trace = null }) => JSON.stringify({ run, trace });
  const page = (offset, text) => [JSON.stringify({ offset }), text];
  const listed = runs.map((run) => [
    valueOf(runAddress(run)),
    joined(ended(run), run.status, agent(run), gist(run).slice(0, 80)),
  ]);
  const current = valueOf(record ? runAddress(record) : address);
  const options = [
    [valueOf({}), "Choose a run"],
    address.run && !listed.some(([value]) => value === current) && [current, `run ${address.run}`],
    from > 0 && page(Math.max(from - PAGE, 0), "Newer runs…"),
    ...listed,
    from + PAGE < matches && page(from + PAGE, "Older runs…"),
  ];
  return select("Run", current, (picked) => go(JSON.parse(picked)), options.filter(Boolean));
}

const select = (label, value, pick, options) =>
  h(
    "select",
    {
      "aria-label": label,
      value,
      onchange: (event) => {
        const picked = event.target.value;
        // Turning the page chooses no run, so only a redraw may change what shows as chosen.
        event.target.value = value;
        pick(picked);
      },
    },
    options.map(([each, text]) => h("option", { key: each, value: each }, text)),
  );
