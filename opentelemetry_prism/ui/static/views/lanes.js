// A window's agents and workflows as one team, and the lane that the address chooses.

import { viewHref } from "../address.js";
import { duration } from "../format.js";

const LISTS = ["runs", "tools", "arrows", "edges", "utilization", "agents", "open_requests", "waits"];

/** Each lane's `label` becomes its title, which follows timeline/titles.py: the name is always there. */
export function wholeTeam(window) {
  const { workflows } = window;
  const titled = (lane) => ({
    ...lane,
    label: title(lane.name, lane.kind === "workflow" ? lane.kind : lane.label),
  });
  // "You" leads both lists, and is kept once.
  const lanes = new Map([...workflows.lanes, ...window.lanes].map((lane) => [lane.id, titled(lane)]));
  const counts = ({ totals, open_count, edge_count }) => ({ totals, open_count, edge_count });
  return {
    ...window,
    ...Object.fromEntries(LISTS.map((key) => [key, [...window[key], ...workflows[key]]])),
    ...sum(counts(window), counts(workflows)),
    lanes: [...lanes.values()],
  };
}

const SERIOUS_CODES = ["lost", "errors", "runaway", "stuck", "waiting"];
export const isSerious = ({ severity }) => severity !== "info";

/** Health's rows in the order of timeline/flags.py. Each row's own flags come with the worst first. */
export function worstFirst({ workflows, agents }) {
  const rank = ({ flags: [worst] }) =>
    worst && isSerious(worst) ? SERIOUS_CODES.indexOf(worst.code) : SERIOUS_CODES.length;
  return [...workflows, ...agents].sort((one, other) => rank(one) - rank(other));
}

export const title = (name, remark) => (remark && remark !== name ? `${name} (${remark})` : name);

/** Of a bar or an arrow. One that is lost ends at its process's last sign of life. */
export const lengthOf = ({ status, start_ms, end_ms }, now) =>
  `${status === "lost" ? "at least " : ""}${duration((end_ms ?? now) - start_ms)}`;

function sum(one, other) {
  if (one == null || other == null) return one ?? other;
  if (typeof one === "number") return one + other;
  return Object.fromEntries(Object.keys({ ...one, ...other }).map((key) => [key, sum(one[key], other[key])]));
}

export const chosenLane = () => document.querySelector(".lane[aria-current]");
export const revealLane = () => chosenLane()?.scrollIntoView({ block: "start" });

/** The props of a link to a lane. If that lane is already chosen, the address does not change. */
export const laneLink = (id) => ({ href: viewHref("swimlanes", { lane: id }), onclick: revealLane });
