// Amounts over time as stacked bars, each beside the same hour or day of the period before.

import { h, percent } from "../dom.js";
import { day } from "../format.js";

const MOST_LABELS = 8;

/**
 * A column is { key, parts, before }, where `key` is a day or an hour such as 2026-01-31T14:00. A part, and
 * `before`, is { value, series, href, tip }. `write` gives an amount as text.
 */
export function stackedBars(columns, write) {
  const sum = ({ parts }) => parts.reduce((total, { value }) => total + value, 0);
  const step = roundStep(
    Math.max(...columns.flatMap((column) => [sum(column), column.before?.value ?? 0])) / 4,
  );
  const every = Math.ceil(columns.length / MOST_LABELS);
  const compared = columns.some(({ before }) => before);
  const bar = ({ value, series, href, tip }) =>
    h("a", {
      key: series,
      href,
      tip: () => tip,
      "aria-label": tip[0],
      "data-series": series,
      style: { height: percent(value / step / 4) },
    });
  const column = ({ key, parts, before }, index) =>
    h(
      "li",
      { key },
      compared && h("div.before", null, before?.value > 0 && bar(before)),
      h("div.stack", null, parts.map(bar)),
      index % every === 0 && h("span", { class: (index / every) % 2 ? "not-phone" : null }, shortName(key)),
    );
  return h(
    "div.spend-chart",
    null,
    h(
      "ul.levels",
      { "aria-hidden": true },
      [4, 3, 2, 1, 0].map((level) => h("li", null, h("span", null, write(level * step)))),
    ),
    h("ol.columns", { "aria-label": "Over time" }, columns.map(column)),
  );
}

// The server's clock made the key, so it is read as it stands.
const dateOf = (key) => day(new Date(`${key.slice(0, 10)}T12:00`));
const shortName = (key) => (key.length > 10 && !key.endsWith("00:00") ? key.slice(11) : dateOf(key));
export const periodName = (key) => (key.length > 10 ? `${dateOf(key)}, ${key.slice(11)}` : dateOf(key));

function roundStep(least) {
  const unit = 10 ** Math.floor(Math.log10(least));
  return [1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 10].find((factor) => factor * unit >= least) * unit;
}
