// A cost with its marks explained, and the notes that say what a sum lacks.

import { h } from "../dom.js";
import { cost, counted, exactCost, joined, number } from "../format.js";

const ESTIMATED = "worked out from tokens, at list prices or your own. It is not a bill.";
const PARTIAL = "too low, since some calls or charges have no known cost.";

export const costsOf = (item) => item?.costs ?? (item?.cost ? [item.cost] : []);
const isEstimated = (item) => costsOf(item).some(({ source }) => source === "estimated");
const isPartial = (item) => costsOf(item).some(({ partial }) => partial);

export const costTitle = (item) => (isEstimated(item) ? "Estimated cost" : "Cost");

export const costMarks = (item) => [
  ["~ Estimated", isEstimated(item) ? ESTIMATED : null],
  ["+ Partial", isPartial(item) ? PARTIAL : null],
];

/** Tokens with no price say so, since a blank would read as free. */
export function explainedCost(item, format = cost) {
  if (cost(item)) return h("span", { tip: () => [exactCost(item), ...costMarks(item)] }, format(item));
  const tip = () => ["No known price. OTEL_PRISM_PRICES can name a file of your own prices."];
  return item.usage && h("span.unknown", { tip }, "no price");
}

export function exactTokens({ usage }) {
  const part = (key, word) => usage?.[key] != null && `${number(usage[key])} ${word}`;
  return joined(
    part("input_tokens", "in"),
    part("output_tokens", "out"),
    part("cache_read_tokens", "cached"),
  );
}

export const damageNote = ({ damaged_records: count }) =>
  count > 0 &&
  `About ${counted(count, "damaged record")} in the journal could not be read, so totals may be too low.`;

/** `inFlight` is how many of the calls without tokens are under way, where that is known. */
export function amountNotes(item, { unpriced = [], inFlight } = {}) {
  const silent = item.calls_without_usage - (inFlight ?? 0);
  const why = inFlight == null ? "under way, or ended with none reported" : "that reported none";
  const priceless = item.unpriced_calls > item.calls_without_usage || (item.usage && !cost(item));
  const names = unpriced.slice(0, 5).join(", ") + (unpriced.length > 5 ? " and others" : "");
  return [
    ...costMarks(item).map(([mark, meaning]) => meaning && `${mark}: ${meaning}`),
    (names || priceless) &&
      `No price is known for ${names || "some calls"}. OTEL_PRISM_PRICES can name a file of your own prices.`,
    inFlight > 0 && `${counted(inFlight, "call")} under way: tokens are known once a call ends.`,
    silent > 0 && `The tokens lack ${counted(silent, "call")} ${why}.`,
  ];
}
