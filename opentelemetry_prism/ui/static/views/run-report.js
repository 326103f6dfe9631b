// One run in Markdown, for Copy report. What a program named goes in as code, so that it stays text.

import { counted, exactCost, moment, took } from "../format.js";
import { amountNotes, exactTokens } from "./amounts.js";
import { spanTitle, stepsOf } from "./outline.js";

const MOST = 10;
const code = (text) => `\`${text.replace(/[`\p{Cc}\p{Zl}\p{Zp}]/gu, " ").trim()}\``;

export function runReport({ run, unpriced_models, calls_in_flight }, outline) {
  const line = (name, value) => value && `- ${name}: ${value}`;
  const within = ({ above }) => (above ? `, in ${code(spanTitle(above))}` : "");
  const where = (span) =>
    `- ${code(spanTitle(span))}${within(span)}: ${span.error ? code(span.error) : span.status}`;
  const step = ({ title, status, total, count }) =>
    `- ${code(title)}: ${took({ status, duration_ms: total }) ?? "not timed"}, ${counted(count, "span")}`;
  const section = (title, items, write) =>
    items.length > 0 && [
      `\n### ${title}\n`,
      ...items.slice(0, MOST).map(write),
      items.length > MOST && `- and ${items.length - MOST} more`,
    ];
  const notes = amountNotes(run, { unpriced: unpriced_models.map(code), inFlight: calls_in_flight });
  return [
    `## Run ${code(run.name)}: ${run.status}\n`,
    line("Id", code(run.run_id)),
    ...["label", "service", "host", "session", "exhaustion"].map((key) =>
      line(key[0].toUpperCase() + key.slice(1), run[key] && code(run[key])),
    ),
    line("Started", `${moment(run.start_ms)} (${new Date(run.start_ms).toISOString()})`),
    line("Took", runLength(run, outline)),
    line("Calls", `${counted(run.provider_attempts, "model call")}, ${counted(run.tool_calls, "tool call")}`),
    line("Tokens", exactTokens(run)),
    line("Cost", exactCost(run) && code(exactCost(run))),
    section("Errors", outline.errors, where),
    section("Open when the process died", outline.lost, where),
    section("Running now", outline.running, where),
    section("Steps by total time", stepsOf(outline), step),
    section("Notes", notes.filter(Boolean), (note) => `- ${note.replace(/^[~+]/, "`$&`")}`),
  ]
    .flat()
    .filter(Boolean)
    .join("\n");
}

/** A running run's time so far. As in a finished one, the time that it spent suspended does not count. */
export function runLength(run, { spans }) {
  if (run.status !== "running") return took(run);
  const duration_ms = spans.reduce((sum, span) => sum + (span.above ? 0 : span.duration_ms), 0);
  return took({ status: "running", duration_ms });
}
