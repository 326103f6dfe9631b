// Who asks whom, as a map. Each party stands one column to the right of the nearest one that asks it.

import { h } from "../dom.js";
import { counted, duration, number, shownName } from "../format.js";
import { party } from "../parts.js";
import { requestsOf } from "./pairs.js";

const [WIDTH, HEIGHT] = [156, 36];
// From one column and row to the next. Where links cross, their labels need more room.
const SPACING = { sparse: [270, 54], dense: [350, 84] };
const [MARGIN, LOOP, HEAD] = [12, 70, 6];
const LABEL_HEIGHT = 18;
// How far along its curve a label may stand. At the first, the curves from one sender have fanned out.
const LABEL_STOPS = [0.7, 0.3, 0.5, 0.8, 0.2, 0.6, 0.4, 0.9, 0.1];

export function requestMap(edges, findLane) {
  const columns = toColumns(edges);
  const [across, down] = SPACING[edges.length > 1.5 * columns.flat().length ? "dense" : "sparse"];
  const rows = Math.max(...columns.map((column) => column.length));
  const places = new Map(
    columns.flatMap((ids, column) =>
      ids.map((id, row) => [
        id,
        { x: MARGIN + column * across, y: MARGIN + HEIGHT / 2 + (row + (rows - ids.length) / 2) * down },
      ]),
    ),
  );
  const width = 2 * MARGIN + (columns.length - 1) * across + WIDTH + LOOP;
  const height = 2 * MARGIN + (rows - 1) * down + HEIGHT;
  const node = ([id, { x, y }]) =>
    h(
      "foreignObject",
      { key: id, x, y: y - HEIGHT / 2, width: WIDTH, height: HEIGHT },
      h("div.node", null, party(findLane(id))),
    );
  const taken = [...places.values()].map(({ x, y }) => [x + WIDTH / 2, y, WIDTH, HEIGHT]);
  const links = edges.map((edge) => link(edge, places, taken, findLane));
  const size = { "max-width": `${width}px`, "min-width": `${width * 0.7}px` };
  return h(
    "div.map",
    null,
    h(
      "svg",
      { viewBox: `0 0 ${width} ${height}`, role: "group", "aria-label": "Map of requests", style: size },
      links.map(({ line }) => line),
      links.map(({ caption }) => caption),
      [...places].map(node),
    ),
  );
}

function toColumns(edges) {
  const asked = new Set(edges.map((edge) => edge.recipient));
  const sent = Map.groupBy(edges, (edge) => edge.sender);
  const senders = [...sent.keys()];
  const columns = [];
  const placed = new Set();
  // Those whom nobody asks come first. Any sender left after that is part of a ring.
  for (const starts of [senders.filter((id) => !asked.has(id)), ...senders.map((id) => [id])]) {
    let ids = starts;
    for (let column = 0; (ids = [...new Set(ids)].filter((id) => !placed.has(id))).length; column++) {
      (columns[column] ??= []).push(...ids);
      ids.forEach((id) => placed.add(id));
      ids = ids.flatMap((id) => sent.get(id) ?? []).map((edge) => edge.recipient);
    }
  }
  return columns;
}

/** The four points of a curve. One that goes back, or stays in its column, keeps clear of those that go on. */
function curve(from, to) {
  if (from.x === to.x) {
    const x = from.x + WIDTH;
    return [
      [x, from.y - 9],
      [x + LOOP, from.y - 9],
      [x + LOOP, to.y + 9],
      [x + HEAD, to.y + 9],
    ];
  }
  const [start, end, drop] =
    from.x < to.x ? [from.x + WIDTH, to.x - HEAD, 0] : [from.x, to.x + WIDTH + HEAD, 12];
  const middle = (start + end) / 2;
  return [
    [start, from.y + drop],
    [middle, from.y + drop],
    [middle, to.y + drop],
    [end, to.y + drop],
  ];
}

/** The first place on the curve where a label is clear of the boxes in `taken`, which it then joins. */
function placeLabel(points, width, taken) {
  const along = (t) => {
    const weights = [(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t * t * (1 - t), t ** 3];
    return [0, 1].map((axis) => points.reduce((sum, point, index) => sum + point[axis] * weights[index], 0));
  };
  const isClear = ([x, y]) =>
    taken.every(
      (box) => 2 * Math.abs(x - box[0]) > width + box[2] || 2 * Math.abs(y - box[1]) > LABEL_HEIGHT + box[3],
    );
  const place = LABEL_STOPS.map(along).find(isClear);
  if (place) taken.push([...place, width, LABEL_HEIGHT]);
  return place ?? [];
}

function link(edge, places, taken, findLane) {
  const points = curve(places.get(edge.sender), places.get(edge.recipient));
  const [start, one, two, end] = points;
  const title = `${shownName(findLane(edge.sender))} → ${shownName(findLane(edge.recipient))}`;
  const [all, state] = [requestsOf(edge), edge.unanswered ? "open" : edge.lost ? "lost" : null];
  const text = state ? `${number(edge.unanswered || edge.lost)} ${state}` : number(all);
  const width = 12 + text.length * 6.4;
  const [x, y] = placeLabel(points, width, taken);
  const tip = () => [
    title,
    ["Requests", number(all)],
    ["Sent before the range", all > edge.requests ? number(all - edge.requests) : null],
    ["Answered", number(edge.answered)],
    ["Unanswered", number(edge.unanswered)],
    ["Lost", edge.lost ? number(edge.lost) : null],
    ["Mean wait", duration(edge.mean_latency_ms)],
  ];
  const lost = edge.lost ? `, ${edge.lost} lost` : "";
  const label = `${title}: ${counted(all, "request")}, ${edge.unanswered} unanswered${lost}`;
  const shared = { key: `${edge.sender} ${edge.recipient}`, class: state, tip };
  const line = h(
    "g.link",
    { ...shared, tabindex: 0, role: "img", "aria-label": label },
    h("path.line", { d: `M${start} C${one} ${two} ${end}` }),
    h("path.head", { d: `M${end} m0,-4 l${Math.sign(end[0] - two[0]) * HEAD},4 L${end[0]},${end[1] + 4} z` }),
  );
  // A label with no room is left to the tooltip and the table.
  const caption =
    x != null &&
    h(
      "g.link",
      { ...shared, key: `${shared.key} label`, "aria-hidden": true },
      h("rect", { x: x - width / 2, y: y - LABEL_HEIGHT / 2, width, height: LABEL_HEIGHT, rx: 9 }),
      h("text", { x, y }, text),
    );
  return { line, caption };
}
