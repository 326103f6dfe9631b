// Each pair of sender and recipient, as a table that a heading sorts.

import { href } from "../address.js";
import { h } from "../dom.js";
import { counted, duration, number, shownName } from "../format.js";
import { party, quiet } from "../parts.js";

const MOST_ROWS = 100;

/** All that were open at some time in the range, which may have been sent before it. */
export const requestsOf = (edge) => edge.answered + edge.lost + edge.unanswered;

export function pairsTable(edges, findLane, sort) {
  const name = (side) => ({
    value: (edge) => shownName(findLane(edge[side])),
    cell: (edge) => h("a.row-link", { href: href({ lane: edge[side] }) }, party(findLane(edge[side]))),
  });
  const figure = (value, format, classes = "") => ({
    value,
    cell: (edge) => format(value(edge)),
    classes: `numeric figure ${classes}`,
  });
  const columns = {
    From: name("sender"),
    To: name("recipient"),
    Requests: figure(requestsOf, number),
    Answered: figure((edge) => edge.answered, number, "roomy-only"),
    Unanswered: figure((edge) => edge.unanswered, number),
    Lost: figure((edge) => edge.lost, number, "roomy-only"),
    "Mean wait": figure((edge) => edge.mean_latency_ms, duration, "roomy-only"),
  };
  const sorted = Object.hasOwn(columns, sort) ? sort : "Unanswered";
  const { value, classes: isFigure } = columns[sorted];
  const compare = (one, other) =>
    isFigure ? (value(other) ?? -1) - (value(one) ?? -1) : value(one).localeCompare(value(other));
  const rows = edges.toSorted(
    (one, other) => compare(one, other) || other.lost - one.lost || requestsOf(other) - requestsOf(one),
  );
  const direction = isFigure ? "descending" : "ascending";
  const heading = ([title, { classes }]) =>
    h(
      "th",
      { scope: "col", class: classes, "aria-sort": title === sorted ? direction : null },
      h("a", { href: href({ sort: title }) }, title),
    );
  const row = (edge) =>
    h(
      "tr",
      { key: `${edge.sender} ${edge.recipient}` },
      Object.values(columns).map(({ cell, classes }) => h("td", { class: classes }, cell(edge))),
    );
  return [
    h(
      "table.pairs",
      { "aria-label": "Pairs" },
      h("thead", null, h("tr", null, Object.entries(columns).map(heading))),
      h("tbody", null, rows.slice(0, MOST_ROWS).map(row)),
    ),
    rows.length > MOST_ROWS &&
      quiet(`${MOST_ROWS} of ${counted(rows.length, "pair")}. Sort them, or choose an agent, for the rest.`),
  ];
}
