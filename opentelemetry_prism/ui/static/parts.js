// Small pieces that several views draw.

import { h } from "./dom.js";
import { shownName } from "./format.js";

const MARKS = {
  __proto__: null,
  succeeded: "✓",
  failed: "✕",
  lost: "?",
  running: "▸",
  blocked: "■",
  denied: "■",
  skipped: "»",
  suspended: "‖",
  exhausted: "!",
};

/** Text that is cut to fit, and is whole in its tooltip. */
export const clipped = (text) => h("span.clip", { dir: "auto", tip: () => [text] }, text);

/** A shape for each status, so that colour is never the only sign. */
export const mark = (status) =>
  h("i.mark", { "data-status": status, "aria-hidden": true }, MARKS[status] ?? "–");

export const statusBadge = (status) => h("span.status", { "data-status": status }, mark(status), status);

export function party(lane) {
  const name = shownName(lane);
  const hue = [...lane.id].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0) * 47) % 360, 7);
  const initial = { group: "#", remote: "↗" }[lane.kind] ?? [...name][0];
  const avatar = {
    "data-kind": lane.kind,
    "data-initial": initial,
    "aria-hidden": true,
    style: { "--hue": hue },
  };
  return h("span.party", null, h("i.avatar", avatar), clipped(name));
}

/** Returns a function from a lane's id to the lane. A lane that is not listed never shows its id. */
export function laneFinder(window) {
  const lanes = new Map(window.lanes.map((lane) => [lane.id, lane]));
  return (id) => lanes.get(id) ?? { id, kind: "agent", name: "Removed agent" };
}

/** Large figures from [name, value, remark, class] rows. One with no value is left out. */
export function figures(...rows) {
  const figure = ([name, value, remark, tone]) =>
    h(
      "div",
      { key: name, class: tone },
      h("dt", null, name),
      h("dd", null, value, remark && h("small", null, remark)),
    );
  return h("dl.figures", null, rows.filter(([, value]) => value != null).map(figure));
}

export function card(title, aside, ...content) {
  return h("section.card", { key: title }, h("header", null, h("h2", null, title), aside), content);
}

export function legend(entries) {
  const entry = ([kind, name]) => h("li", null, h("i.swatch", { "data-swatch": kind }), name);
  return h("ul.legend", { "aria-label": "Legend" }, Object.entries(entries).map(entry));
}

/** `columns` maps each heading to the class of its column. A row is a key and then its cells. */
export function table(name, columns, rows) {
  const classes = Object.values(columns);
  const heading = (text, index) => h("th", { scope: "col", class: classes[index] }, text);
  const row = ([key, ...cells]) =>
    h(
      "tr",
      { key },
      cells.map((cell, index) => h("td", { class: classes[index] }, cell)),
    );
  return h(
    "table",
    { "aria-label": name },
    h("thead", null, h("tr", null, Object.keys(columns).map(heading))),
    h("tbody", null, rows.map(row)),
  );
}

/** A page with nothing to show. Each step is a purpose and its command. */
export function emptyState(title, hint, ...steps) {
  const step = ([purpose, command]) => [h("dt", null, purpose), h("dd", null, h("code", null, command))];
  return h(
    "section.empty",
    { key: "empty" },
    h("img", { src: "static/icon.svg", alt: "", width: 48, height: 48 }),
    h("h2", null, title),
    hint,
    h("dl", null, steps.map(step)),
  );
}

/** Remarks in small print. One that is empty is left out. */
export const notes = (...lines) =>
  h(
    "ul.notes",
    { key: "notes" },
    lines.filter(Boolean).map((line) => h("li", null, line)),
  );

export const quiet = (...content) => h("p.quiet", null, content);
