// What the views of a window share: the team's totals, notes on what the window lacks, and the empty state.

import { href, viewHref } from "../address.js";
import { h } from "../dom.js";
import { compact, counted, moment, number } from "../format.js";
import { emptyState, figures } from "../parts.js";
import { LONGEST_MS } from "../range.js";
import { damageNote } from "./amounts.js";
import { wholeTeam } from "./lanes.js";

/** Makes a view's `draw` from a function of a window that has lanes. `ownNotes` gives lines for its notes. */
export const teamView = (draw, ownNotes) => (context) => {
  const window = wholeTeam(context.panel.window);
  if (!window.lanes.length) return empty(window);
  return [totals(window), notes(window, ownNotes?.(window)), draw(window, context)];
};

function totals({ totals: { runs, running, failed, outcomes, unanswered, tool_calls, tokens }, open_count }) {
  const cached = tokens.cache_read_tokens != null && `${compact(tokens.cache_read_tokens)} cached`;
  const yours = open_count - unanswered;
  return figures(
    ["Runs", number(runs), running > 0 && `${number(running)} running`],
    ["Failed", number(failed), outcomes.lost > 0 && `${number(outcomes.lost)} lost`, failed > 0 && "bad"],
    ["Unanswered", number(open_count), yours > 0 && `${number(yours)} from you`],
    ["Tool calls", number(tool_calls)],
    ["Tokens in", compact(tokens.input_tokens), cached],
    ["Tokens out", compact(tokens.output_tokens)],
  );
}

const runsLink = () => h("a", { href: viewHref("runs") }, "Open the Runs view");
const loneCalls = (count) => `${counted(count, "model call")} ran outside any agent or workflow`;

const MOST_SHARED_NAMES = 3;

/** One lane stands for all agents of its name. */
const sharedName = ({ label, services }) => [
  `${label} is the sum of ${services.length} services: `,
  services.map((service, at) => [at > 0 && ", ", h("a", { href: viewHref("runs", { service }) }, service)]),
];

function notes({ trace, lanes }, own = []) {
  const start = trace.since_ms == null ? "inside this range" : `at ${moment(trace.since_ms)}`;
  const lines = [
    ...own,
    ...lanes.filter((lane) => lane.services?.length > 1).slice(0, MOST_SHARED_NAMES).map(sharedName),
    trace.lone_calls > 0 && lanes.length > 0 && [`${loneCalls(trace.lone_calls)}. `, runsLink()],
    trace.shorter && `The journal begins ${start}, so it is shorter than the range.`,
    trace.truncated &&
      trace.dropped > 0 &&
      `Truncated: the journal dropped ${counted(trace.dropped, "span")}.`,
    damageNote(trace),
    trace.sampled && "Sampled: a process kept only some of its traces.",
    trace.in_memory && "The journal is in memory only, so other processes are not shown.",
  ].filter(Boolean);
  return (
    lines.length > 0 &&
    h(
      "ul.notes",
      { key: "notes" },
      lines.map((line) => h("li", null, line)),
    )
  );
}

function empty(window) {
  const { trace, window_ms } = window;
  if (trace.lone_calls) {
    return [emptyState(loneCalls(trace.lone_calls), h("p", null, runsLink())), notes(window)];
  }
  const wider = window_ms < LONGEST_MS && [
    h("a", { href: href({ window_ms: LONGEST_MS }) }, "Look at 24 hours"),
    " · ",
  ];
  const isUsed = !trace.shorter || trace.since_ms != null;
  const hint = isUsed && h("p", null, wider, runsLink());
  return [gettingStarted("No agent or workflow ran in this range", hint), notes(window)];
}

/** A table that fits a phone, where it lacks its `roomy-only` columns. */
export const fitted = (table) => h("div.fitted", null, table);

export const gettingStarted = (title, hint) =>
  emptyState(
    title,
    hint,
    ["See a scripted team, with no key", "otel-prism demo"],
    ["Trace your own program", "otel-prism run -- python app.py"],
  );
