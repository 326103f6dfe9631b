// Who waits on whom: the open requests, and then the pairs, as a map while that can be read and as a table.

import { go, href, viewHref } from "../address.js";
import { h } from "../dom.js";
import { counted, duration, moment, number, shownName } from "../format.js";
import { card, laneFinder, legend, party, quiet, table } from "../parts.js";
import { requestMap } from "./map.js";
import { pairsTable } from "./pairs.js";
import { fitted, teamView } from "./team.js";

const COLUMNS = {
  Who: "",
  "Waits on": "",
  Request: "w-m roomy-only",
  Since: "w-l roomy-only",
  For: "w-s numeric",
  State: "state",
};
const STATES = { stuck: "critical", waiting: "warning", "just asked": "info", working: "working" };
// Follows timeline/flags.py.
const CALM_WAIT_MS = 60_000;
const FIRST_WAITS = 10;
const MOST_MAPPED = 24;

export const waits = { id: "waits", title: "Who waits on whom", draw: teamView(draw) };

function draw(window, { address }) {
  const findLane = laneFinder(window);
  return [openWaits(window, findLane, address), requests(window, findLane, address)];
}

function openWaits({ waits, open_count, to_ms, stuck_after_ms }, findLane, address) {
  const state = ({ working }, age) => {
    if (age >= stuck_after_ms) return "stuck";
    return working ? "working" : age < CALM_WAIT_MS ? "just asked" : "waiting";
  };
  const row = (request) => {
    const age = to_ms - request.start_ms;
    return [
      request.id,
      party(findLane(request.sender)),
      party(findLane(request.recipient)),
      request.kind === "message"
        ? request.kind
        : h("a", { href: viewHref("runs", { run: request.trace_id }) }, request.kind),
      moment(request.start_ms),
      duration(age),
      h("span.pill", { class: STATES[state(request, age)] }, state(request, age)),
    ];
  };
  const shown = address.waits ? waits : waits.slice(0, FIRST_WAITS);
  const more = h("a", { href: href({ waits: "more" }) }, "Show more");
  const count = `${number(shown.length)} of ${number(open_count)}`;
  return card(
    "Open waits",
    open_count > shown.length && h("small", null, count, shown.length < waits.length && [" · ", more]),
    shown.length ? fitted(table("Open waits", COLUMNS, shown.map(row))) : quiet("Nobody is waiting."),
  );
}

function requests({ edges, edge_count, lanes }, findLane, { lane: chosen = "", sort }) {
  const shown = edges.filter(({ sender, recipient }) => !chosen || chosen === sender || chosen === recipient);
  const option = (lane) => h("option", { key: lane.id, value: lane.id }, shownName(lane));
  const chooser = h(
    "select.neighbours",
    { "aria-label": "Neighbours of", value: chosen, onchange: ({ target }) => go({ lane: target.value }) },
    h("option", { value: "" }, "Everyone"),
    lanes.filter(({ kind }) => kind !== "group").map(option),
    chosen && !lanes.some(({ id }) => id === chosen) && h("option", { value: chosen }, "Not in this range"),
  );
  if (!shown.length) return card("Requests", chosen && chooser, quiet("Nobody asked anybody in this range."));
  const mapped = shown.length <= MOST_MAPPED;
  const key = legend({ request: "All answered", open: "Some unanswered", "lost-request": "Some lost" });
  const unlisted = edge_count - edges.length;
  return card(
    "Requests",
    [mapped && key, chooser],
    mapped && requestMap(shown, findLane),
    fitted(pairsTable(shown, findLane, sort)),
    unlisted > 0 && quiet(`The ${counted(unlisted, "pair")} with the fewest requests are left out.`),
  );
}
