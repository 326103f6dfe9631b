// A trajectory's prompt, turns, steps and output. The server has put them in order: see trajectories/story.py.

import { h } from "../dom.js";
import { joined, number, usd } from "../format.js";
import { quiet, statusBadge } from "../parts.js";
import { cacheHit, tokens } from "./trajectory-words.js";

const KINDS = new Map([
  ["tool_call", "Tool call"],
  ["tool_result", "Tool result"],
  ["assistant_message", "Assistant"],
  ["user_message", "User"],
  ["unsupported_item", "Unsupported item"],
]);
const ELISION = /\.\.\.\[(\d{1,20}) chars elided\]\.\.\./;
const LINES_IN_VIEW = 8;
const LENGTH_IN_VIEW = 700;

export function story({ record, story, markdown }, phrase = "") {
  const words = phrase.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const sought = words ? new RegExp(`(${words})`, "i") : null;
  const text = (kind, title, content, open) => content && entry({ kind, title, content, open }, sought);
  const output = markdown?.map((part) => node(part, sought));
  const entries = [
    text("system", "System prompt", record.system_prompt, false),
    text("user_message", "Prompt", record.user_input, true),
    parts(story, sought),
    text("error", "Error", record.error, true),
    output && h("li.output", null, h("h3", null, "Output"), h("div.markdown", { dir: "auto" }, output)),
  ];
  const any = entries.flat().some(Boolean);
  return any ? h("ol.story", null, entries) : quiet("The record has no prompt, steps or output.");
}

const parts = (story, sought) =>
  story.map((part) => {
    if (part.turn) return strip(part.turn);
    if (part.step) return stepEntry(part.step, sought);
    const { name } = part.subagent;
    const heading = h("h3", null, "Subagent", name && h("code", null, hits(name, sought)));
    const steps = h("ol.story", null, parts(part.story, sought));
    return h("li.subagent", null, h("details", { open: true }, h("summary", null, heading), steps));
  });

function stepEntry({ kind = "step", name, tool_id, content, status, exit_code, subagent }, sought) {
  if (kind === "cut") return h("li.cut", null, content);
  const outcome = status === "error" ? "failed" : status;
  const title = [
    kind === "user_message" && subagent ? "Prompt" : (KINDS.get(kind) ?? kind),
    name && h("code", { tip: tool_id ? () => [tool_id] : null }, hits(name, sought)),
    outcome && statusBadge(outcome),
    exit_code != null && h("small", null, `exit code ${exit_code}`),
  ];
  const short = content?.length <= LENGTH_IN_VIEW && content.split("\n").length <= LINES_IN_VIEW;
  const open = short || kind.endsWith("_message") || outcome === "failed";
  return entry({ kind: KINDS.has(kind) ? kind : "unknown", title, content, open, outcome }, sought);
}

/** `open` is the same at each draw, so a fold stays as its reader left it. A search hit opens it. */
function entry({ kind, title, content, open, outcome }, sought) {
  const heading = h("h3", null, title);
  return h(
    "li",
    { "data-step": kind, "data-outcome": outcome },
    content
      ? h(
          "details",
          { open: open || sought?.test(content) || null },
          h("summary", null, heading, h("span.clip", { "aria-hidden": true }, content.slice(0, 200))),
          h("pre", { dir: "auto" }, withCuts(content, sought)),
        )
      : h("div.bare", null, heading, h("small", null, "no content")),
  );
}

// Splitting at a pattern with one group leaves what the group matched at the odd places.
const withCuts = (text, sought) =>
  text
    .split(ELISION)
    .map((piece, at) =>
      at % 2 ? h("span.elided", null, `${number(Number(piece))} characters left out`) : hits(piece, sought),
    );

const hits = (text, sought) =>
  sought ? text.split(sought).map((piece, at) => (at % 2 ? h("mark", null, piece) : piece)) : text;

const strip = (turn) =>
  h(
    "li.turn",
    null,
    h("strong", null, `Turn ${turn.turn ?? "?"}`),
    h("span", null, joined(turn.model, tokens(turn), turn.left_out && "figures left out")),
    cacheHit(turn),
    h("span.numeric", null, joined(usd(turn.cost_usd, true), turn.cost_usd != null && "estimate")),
  );

/** The server has made the tree, of harmless elements only: see ui/markdown.py. */
function node(part, sought) {
  if (typeof part === "string") return hits(part, sought);
  const [tag, attributes, children] = part;
  return h(tag, attributes, ...children.map((child) => node(child, sought)));
}
