// How much of the range each agent was busy, on what, and with what outcome.

import { viewHref } from "../address.js";
import { h, percent } from "../dom.js";
import { counted, duration, joined, moment, number, share, shownName, tokens } from "../format.js";
import { card, clipped, laneFinder, legend, party, quiet, statusBadge, table } from "../parts.js";
import { fitted, teamView } from "./team.js";

const PARTS = { model: "Model", tool: "Tools", other: "Other" };
const BUSY = {
  Agent: "w-name",
  "Share of the range": "",
  Busy: "w-s numeric",
  Time: "w-s numeric roomy-only",
};
const WORK = {
  Agent: "w-name",
  Runs: "w-xs numeric",
  Failed: "w-xs numeric",
  Tokens: "",
  Tools: "roomy-only",
};
const FAILURES = { Agent: "w-name", Status: "w-m", Error: "", Started: "w-l numeric roomy-only" };
const MOST_FAILURES = 20;

export const utilization = { id: "utilization", title: "Utilization", draw: teamView(draw) };

function draw(window) {
  const findLane = laneFinder(window);
  const busiest = window.utilization.toSorted((one, other) => other.share - one.share);
  const hardest = window.agents.toSorted((one, other) => other.failed - one.failed || other.runs - one.runs);
  const failures = window.agents
    .flatMap((agent) => agent.failures)
    .sort((one, other) => other.start_ms - one.start_ms)
    .slice(0, MOST_FAILURES);
  const busyRow = (usage) => {
    const lane = findLane(usage.lane);
    return [
      usage.lane,
      party(lane),
      meter(usage, lane, window),
      share(usage.share),
      usage.busy_ms > 0 && duration(usage.busy_ms),
    ];
  };
  const workRow = (agent) => [
    agent.lane,
    party(findLane(agent.lane)),
    number(agent.runs),
    h("span", { class: agent.failed > 0 && "bad" }, number(agent.failed)),
    tokens(agent.tokens) && clipped(tokens(agent.tokens)),
    agent.tools.length > 0 && toolsUsed(agent.tools),
  ];
  const failureRow = (run) => [
    run.span_id,
    h(
      "a.row-link",
      { href: viewHref("runs", { run: run.run_id ?? run.trace_id }) },
      party(findLane(run.lane)),
    ),
    statusBadge(run.status),
    run.error && clipped(run.error),
    moment(run.start_ms),
  ];
  if (!busiest.length) return card("Busy time", null, quiet("No agent or workflow ran in this range."));
  return [
    card("Busy time", legend(PARTS), fitted(table("Busy time", BUSY, busiest.map(busyRow)))),
    card("Work", null, fitted(table("Work", WORK, hardest.map(workRow)))),
    failures.length > 0 &&
      card(
        "Recent failures",
        window.totals.failed > failures.length &&
          h("small", null, `${failures.length} of ${number(window.totals.failed)}`),
        fitted(table("Recent failures", FAILURES, failures.map(failureRow))),
      ),
  ];
}

function meter(usage, lane, window) {
  const parts = Object.entries(PARTS)
    .map(([kind, name]) => ({ kind, name, ms: usage[`${kind}_ms`] }))
    .filter(({ ms }) => ms > 0);
  const rows = parts.map(({ name, ms }) => [name, duration(ms)]);
  const label = joined(...rows.map((row) => row.join(" "))) ?? "Idle";
  return h(
    "div.meter",
    { tabindex: 0, role: "img", "aria-label": label, tip: () => [shownName(lane), ...rows] },
    parts.map(({ kind, ms }) =>
      h("i", { "data-swatch": kind, style: { width: percent(ms / window.window_ms) } }),
    ),
  );
}

function toolsUsed(tools) {
  const row = ({ name, calls, errors }) => [
    name,
    joined(counted(calls, "call"), errors > 0 && `${number(errors)} failed`),
  ];
  const text = tools.map(({ name, calls }) => `${name} ×${number(calls)}`).join(", ");
  return h("span.clip", { tip: () => ["Tools", ...tools.map(row)] }, text);
}
