// Where a run's time went: its spans by title, the longest in total first.

import { h, percent } from "../dom.js";
import { number, took } from "../format.js";
import { clipped, notes, quiet, table } from "../parts.js";
import { stepsOf } from "./outline.js";

const MOST = 200;
const COLUMNS = {
  Step: "",
  "": "w-l wide-only",
  Total: "w-m numeric",
  "Own time": "w-m numeric not-phone",
  Longest: "w-m numeric not-phone",
  Spans: "w-xs numeric",
  Errors: "w-s numeric not-phone",
};

/** `show` changes the address to that of the waterfall. */
export function stepsTable(outline, show) {
  const steps = stepsOf(outline);
  if (!steps.length) return quiet("This run has no steps.");
  const row = ({ title, span, status, total, own, longest, count, errors }) => [
    title,
    h("button.row-link", { onclick: () => show({ find: `"${title}"`, span: null }) }, clipped(title)),
    h("i.share", {
      "data-swatch": span.kind === "model" || span.kind === "tool" ? span.kind : "other",
      style: { width: percent((total ?? 0) / (steps[0].total || 1)) },
    }),
    took({ status, duration_ms: total }),
    took({ status, duration_ms: own }),
    longest &&
      h("button.text-button", { onclick: () => show({ find: null, span: longest.id }) }, took(longest)),
    number(count),
    errors > 0 && h("span.bad", null, number(errors)),
  ];
  return [
    table("Steps by time", COLUMNS, steps.slice(0, MOST).map(row)),
    notes(
      "Own time leaves out the spans beneath. Spans that ran side by side can add up to more than the run took.",
      steps.length > MOST && `These are the first ${MOST} of ${number(steps.length)} steps.`,
    ),
  ];
}
