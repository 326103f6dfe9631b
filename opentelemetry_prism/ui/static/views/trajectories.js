// What agents really did: the runs of the trajectory file, and the card of the one that is chosen.

import { amend, href, keepRefused, readAddress, token } from "../address.js";
import { asMissing, request } from "../api.js";
import { h } from "../dom.js";
import { counted, joined, number, usd } from "../format.js";
import { clipped, emptyState, figures, quiet, statusBadge, table } from "../parts.js";
import { tokenForm } from "../token-form.js";
import { trajectoryCard } from "./trajectory-card.js";
import { FILTERS, PAGE, controls, runAddress } from "./trajectory-controls.js";
import { agent, ended, fixtureTag, gist, runCost, where } from "./trajectory-words.js";

const columns = (runs) => ({
  "Prompt, or → output": "",
  Status: "w-m",
  Agent: "w-l not-phone",
  Where: runs.some(where) ? "w-l not-phone" : "unused",
  Ended: "w-ended not-phone",
  Tools: "w-xs numeric wide-only",
  Cost: "w-cost numeric not-phone",
});
// The last replies, each with what was asked. The list stays in view while the next one loads.
let list = null;
let card = null;
let fold = {};
// Why the server refused, and which token.
let refusal = null;
// The row that was last opened, and where on the screen it was.
let opened = null;
// The card that the page was last scrolled for.
let placedFor;

const listQuery = (address) => Object.fromEntries([...FILTERS, "offset"].map((key) => [key, address[key]]));
const listKey = (address) => JSON.stringify(listQuery(address));
const cardKey = ({ run, trace }) => run && JSON.stringify([run, trace]);

export const trajectories = {
  id: "trajectories",
  title: "Trajectories",
  async load(context) {
    if (!context.panel.trajectories || (refusal && refusal.token === token())) return;
    refusal = null;
    context.redraw();
    const sent = token();
    try {
      await loadList(context.address);
      await loadCard(context.address);
    } catch (failure) {
      // Only this view needs the token, so the rest of the page goes on.
      if (failure.status !== 401) throw failure;
      [list, card, refusal] = [null, null, { token: sent, message: failure.message }];
      keepRefused();
    }
  },
  draw(context) {
    const { panel, address, problem } = context;
    if (!panel.trajectories) return off();
    if (refusal) return locked(context);
    if (!list) return !problem && quiet("Reading the trajectory file…");
    const chosen = address.run && (card?.key === cardKey(address) ? card : {});
    if (!list.total && !chosen?.record) return [empty(list), skipped(list)];
    const loading = list.key !== listKey(address);
    return [
      !list.problem && tiles(list.summary),
      h(
        "section.card.finder",
        { key: "finder", "aria-label": "Find a run", "aria-busy": loading },
        controls(list, chosen, context),
        list.summary.runs ? runs(list, chosen, context) : noMatch(list),
      ),
      chosen && (chosen.record ? trajectoryCard(chosen, address.text) : quiet(chosen.missing ?? "Loading…")),
      skipped(list),
    ];
  },
  /** A card opens at its first search hit, and Back returns to the row that opened it. */
  drawn(page, { address }) {
    const key = cardKey(address);
    const shown = page.querySelector(key ? ".trajectory" : ".finder table");
    if (!shown || key === placedFor) return;
    placedFor = key;
    if (key) return shown.querySelector("mark")?.scrollIntoView({ block: "center" });
    const row = [...shown.querySelectorAll(".row-link")].find(({ dataset }) => dataset.row === opened?.key);
    if (!row || opened.list !== listKey(address)) return;
    page.scrollTop += row.getBoundingClientRect().top - opened.top;
    row.focus({ preventScroll: true });
  },
};

async function loadList(address) {
  const reply = await request("api/trajectories", { ...listQuery(address), choices: true });
  const { runs } = reply.summary;
  if (runs && !reply.runs.length && listKey(address) === listKey(readAddress())) {
    // Pruning has emptied this page, so the last one takes its place.
    amend({ offset: Math.floor((runs - 1) / PAGE) * PAGE });
    return loadList(readAddress());
  }
  list = { key: listKey(address), ...reply };
}

/** A later line may replace a run's record. One that is pruned or rotated away stays in view. */
async function loadCard(address) {
  const [key, { revision }] = [cardKey(address), list];
  if (!key || (card?.key === key && card.revision === revision)) return;
  const ids = { run_id: address.run, trace_id: address.trace };
  const shown = card?.key === key && card.record;
  const gone = shown && !(await request("api/panel/recorded", { run_id: shown.run_id })).recorded;
  const reply = gone ? card : await request("api/panel/trajectory", ids).catch(asMissing);
  card = { ...(shown && reply.missing ? card : reply), key, revision };
}

function tiles(summary) {
  const { failed, truncated_runs, undercounted_runs, estimated_runs, unpriced_runs, cost_usd } = summary;
  const priced = cost_usd != null;
  return figures(
    ["Runs", number(summary.runs), failed > 0 && `${number(failed)} failed`],
    ["Issues", number(summary.issues)],
    ["Repos", number(summary.repos)],
    [
      "Tool calls",
      `${number(summary.tool_calls)}${undercounted_runs ? "+" : ""}`,
      truncated_runs > 0 && `${counted(truncated_runs, "run")} truncated`,
    ],
    [
      estimated_runs ? "Estimated cost" : "Cost",
      priced ? usd(cost_usd, estimated_runs > 0, unpriced_runs > 0) : "unknown",
      priced && unpriced_runs > 0 && `${counted(unpriced_runs, "run")} unpriced`,
    ],
  );
}

/** Choosing a run folds the table away, which brings the run's card into view. */
function runs({ runs, summary }, chosen, { address, redraw }) {
  if (fold.key !== (cardKey(address) ?? "")) fold = { key: cardKey(address) ?? "", open: !chosen };
  const toggle = () => {
    fold.open = !fold.open;
    redraw();
  };
  const from = Number(address.offset) || 0;
  const [newer, older] = [from > 0, from + PAGE < summary.runs];
  const part = newer ? `${number(from + 1)} to ${number(from + runs.length)}` : `The newest ${runs.length}`;
  const turn = (text, offset) => h("a", { key: text, href: href({ offset: Math.max(offset, 0) }) }, text);
  return [
    h(
      "div.fold-bar",
      null,
      h(
        "button.fold",
        { id: "runs-fold", "aria-expanded": fold.open, onclick: toggle },
        `${(newer || older) && runs.length ? `${part} of ` : ""}${counted(summary.runs, "run")}`,
      ),
      h("small", null, "From the whole file, whatever the range"),
      fold.open && [newer && turn("← Newer", from - PAGE), older && turn("Older →", from + PAGE)],
    ),
    fold.open && table("Trajectories", columns(runs), runs.map(row)),
  ];
}

function row(run) {
  const address = runAddress(run);
  const current = cardKey(address) === cardKey(readAddress());
  const open = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    opened = { key: cardKey(address), list: list.key, top: event.currentTarget.getBoundingClientRect().top };
    // The link is about to be folded away, and would take the focus with it.
    document.getElementById("runs-fold").focus();
  };
  return [
    cardKey(address),
    h(
      "a.row-link",
      { href: href(address), "aria-current": current || null, "data-row": cardKey(address), onclick: open },
      clipped(gist(run)),
      fixtureTag(run),
    ),
    run.status && h("span", { tip: run.error_type ? () => [run.error_type] : null }, statusBadge(run.status)),
    clipped(joined(agent(run), run.stage) ?? ""),
    clipped(where(run) ?? ""),
    ended(run),
    `${number(run.tool_calls)}${run.undercounted ? "+" : ""}`,
    runCost(run.run_usage),
  ];
}

function noMatch({ total, problem, file }) {
  if (!total) return quiet(problem ?? `${file} has no runs now. It may have been rotated or pruned.`);
  const cleared = Object.fromEntries([...FILTERS, "offset"].map((key) => [key, null]));
  return quiet(
    `No run matches the filters. The file has ${counted(total, "run")}. `,
    h("a", { href: href(cleared) }, "Clear the filters"),
  );
}

const skipped = ({ skipped_lines }) =>
  skipped_lines > 0 &&
  h(
    "ul.notes",
    { key: "notes" },
    h("li", null, `Skipped ${counted(skipped_lines, "line")}: torn, not JSON in UTF-8, or no trajectory.`),
  );

const shellWord = (text) => (/^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const recordTo = (file) => [
  "Record your agents' runs",
  `export OTEL_PRISM_TRAJECTORY_LOG_PATH=${shellWord(file)}`,
];

const locked = ({ refresh }) =>
  emptyState("Trajectories need the token", [h("p", { role: "alert" }, refusal.message), tokenForm(refresh)]);

const off = () =>
  emptyState(
    "Trajectories are off",
    h("p", null, "They hold prompts, tool calls and output, so they are kept and shown only if you ask."),
    recordTo("runs.jsonl"),
    ["Show a file here (a mounted panel takes trajectories=)", "otel-prism ui --trajectories runs.jsonl"],
  );

const empty = ({ problem, file }) =>
  problem
    ? emptyState("The file cannot be read", h("p", null, problem))
    : emptyState(
        "No trajectories yet",
        h("p", null, `A run appears here once it has ended and is written to ${file}.`),
        recordTo(file),
        ["Then add the saved stream of an agent CLI, or run an agent", "otel-prism import stream.jsonl"],
      );
