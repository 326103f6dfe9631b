// What was recorded about the chosen span.

import { h } from "../dom.js";
import { cost, duration, moment, took } from "../format.js";
import { clipped, quiet } from "../parts.js";
import { costMarks, exactTokens } from "./amounts.js";
import { spanTitle, sumsOf } from "./outline.js";

/** Tokens and cost are of the span and all beneath it. */
export function facts(span, outline) {
  const sums = sumsOf(span, outline);
  return [
    ["Status", span.status],
    ["Error", span.error],
    ["Verdict", span.details?.verdict],
    ["Stage", span.details?.stage],
    ["Took", took(span)],
    ["Own time", span.children.length ? duration(span.own) : null],
    ["Tokens", exactTokens(sums)],
    ["Cost", cost(sums) ?? (sums.usage && "no known price")],
  ];
}

/** `recorded` is the reply about this span, once there is one. */
export function details(span, outline, run, recorded, { zoom, close }) {
  const reply = span && recorded?.id === span.id ? recorded : {};
  const attributes = Object.entries(reply.attributes ?? {}).sort(([one], [other]) =>
    one.localeCompare(other),
  );
  const event = ({ name, time_ms, attributes }) => [
    h("h3", null, `${name}, at ${duration(time_ms - run.start_ms)}`),
    pairs(Object.entries(attributes ?? {}), "raw"),
  ];
  const about = () => [
    ...facts(span, outline),
    ...costMarks(sumsOf(span, outline)),
    ["Started", moment(run.start_ms + span.start)],
    ["HTTP status", reply.http_status],
    ["Provider", reply.provider],
    ["Model", reply.model],
    ["Span", reply.name],
    ["Id", span.id],
  ];
  return h(
    "section.details",
    { key: `details ${span?.id}`, "aria-label": "Span" },
    h(
      "header",
      null,
      h("h2", null, clipped(span ? spanTitle(span) : "Span")),
      span && h("button.text-button", { onclick: zoom }, "Zoom to it"),
      h("button.text-button", { onclick: close }, "Close"),
    ),
    span
      ? [
          h("div", null, pairs(about())),
          h("div", null, reply.missing, pairs(attributes, "raw"), reply.events?.map(event)),
        ]
      : quiet("This run has no span of that id."),
  );
}

function pairs(rows, kind) {
  const pair = ([name, value]) => [
    h("dt", null, name),
    h("dd", null, typeof value === "string" ? value : JSON.stringify(value)),
  ];
  return h("dl", { class: kind }, rows.filter(([, value]) => value != null).map(pair));
}
