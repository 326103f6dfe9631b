// One trajectory: what the run had and cost, and then its prompt, steps and output in order.

import { viewHref } from "../address.js";
import { h } from "../dom.js";
import { counted, joined, number, share, usd } from "../format.js";
import { clipped, quiet, statusBadge } from "../parts.js";
import { agent, ended, fixtureTag, runCost, where } from "./trajectory-words.js";

const KINDS = new Map([
  ["tool_call", "Tool call"],
  ["tool_result", "Tool result"],
  ["assistant_message", "Assistant"],
  ["user_message", "User"],
  ["unsupported_item", "Unsupported item"],
]);
const SOURCES = new Map([
  ["reported", "reported by the backend"],
  ["estimated", "estimated"],
  ["unknown-price", "a price or a token count is missing"],
  ["no-usage", "no usage was reported"],
]);
const NAMES_IN_VIEW = 12;
const LINES_IN_VIEW = 8;
const LENGTH_IN_VIEW = 700;

export function trajectoryCard(card) {
  const { record, waterfall } = card;
  return h(
    "article.card.trajectory",
    { key: card.key, "aria-label": "Trajectory" },
    h(
      "header.run-title",
      null,
      h("h2", null, clipped(agent(record) ?? "Run")),
      record.status && statusBadge(record.status),
      record.error_type && h("code.bad", null, clipped(record.error_type)),
      fixtureTag(card),
      h("small", null, clipped(joined(where(record), record.stage, ended(card)) ?? "")),
      waterfall && h("a", { href: viewHref("runs", { run: waterfall }) }, "Waterfall →"),
    ),
    h("dl.facts", null, facts(card).map(fact)),
    record.truncated &&
      h(
        "p.truncated",
        { role: "note" },
        "Truncated: the run outgrew its line, so its last steps may be missing. The usage is whole.",
        record.source_items_truncated && " Some source items are missing too, but their counts are whole.",
      ),
    story(card),
  );
}

const fact = ([name, value]) => value && [h("dt", null, name), h("dd", null, value)];

function facts({ record, usage, tool_calls }) {
  const counts = Object.entries(record.source_item_counts ?? {});
  const calls = `${record.truncated ? "at least " : ""}${counted(tool_calls, "tool call")}`;
  const id = (word, value) => value && h("span", null, `${word} `, h("code", null, value));
  return [
    ["Tools offered", names(record.tools)],
    ["Skills triggered", names(record.skills_triggered) ?? "none"],
    ["Skills available", names(record.skills_available)],
    ["Models", names(usage.models)],
    ["Usage", [h("span", null, joined(counted(usage.turns, "turn"), calls, tokens(usage))), cacheHit(usage)]],
    ["Cost", joined(runCost(usage) ?? "unknown", SOURCES.get(usage.cost_source) ?? usage.cost_source)],
    ["Review round", record.review_round?.toString()],
    ["Retries", record.retry_count?.toString()],
    ["Source items", joined(...counts.map(([name, count]) => `${number(count)} ${name}`))],
    ["Ids", [id("run", record.run_id), id("trace", record.trace_id), id("session", record.session_id)]],
  ];
}

function names(all) {
  if (!all) return undefined;
  const chip = (name) => h("code.chip", null, name);
  const rest = all.slice(NAMES_IN_VIEW);
  return [
    all.slice(0, NAMES_IN_VIEW).map(chip),
    rest.length > 0 &&
      h("details", null, h("summary", null, `${number(rest.length)} more`), h("div", null, rest.map(chip))),
  ];
}

/** The input is the whole of it, whichever way the backend counts its cache. */
function tokens({ whole_input, output_tokens, cache_read_tokens, cache_write_tokens }) {
  const part = (count, words) => count != null && `${number(count)} ${words}`;
  const cache = [part(cache_read_tokens || null, "from cache"), part(cache_write_tokens || null, "to cache")]
    .filter(Boolean)
    .join(", ");
  const input = part(whole_input, "in");
  return joined(input && cache ? `${input} (${cache})` : input || cache, part(output_tokens, "out"));
}

const cacheHit = ({ cache_hit }) =>
  cache_hit != null && h("span.pill", { class: cache_hit > 0 && "ok" }, `cache hit ${share(cache_hit)}`);

function story({ record, turns, markdown }) {
  const waiting = turns.toSorted((one, other) => (one.turn ?? 0) - (other.turn ?? 0));
  const upTo = (turn) => {
    const later = waiting.findIndex((each) => !((each.turn ?? 0) <= turn));
    return waiting.splice(0, later < 0 ? waiting.length : later).map(strip);
  };
  const steps = record.steps ?? [];
  const named = steps.filter((step) => step.tool_id && step.name);
  const called = new Map(named.map((step) => [step.tool_id, step.name]));
  const entries = [
    record.system_prompt && entry("system", "System prompt", record.system_prompt, false),
    record.user_input && entry("user_message", "Prompt", record.user_input, true),
    steps.map((step) => [upTo(step.turn), stepEntry(step, called)]),
    upTo(Infinity),
    record.error && entry("error", "Error", record.error, true),
    markdown &&
      h("li.output", null, h("h3", null, "Output"), h("div.markdown", { dir: "auto" }, markdown.map(node))),
  ];
  const any = entries.flat(Infinity).some(Boolean);
  return any ? h("ol.story", null, entries) : quiet("The record has no prompt, steps or output.");
}

function stepEntry({ kind = "step", name, tool_id, content }, called) {
  const tool = name ?? called.get(tool_id);
  const title = [KINDS.get(kind) ?? kind, tool && h("code", { tip: tool_id ? () => [tool_id] : null }, tool)];
  const short = content?.length <= LENGTH_IN_VIEW && content.split("\n").length <= LINES_IN_VIEW;
  return entry(KINDS.has(kind) ? kind : "unknown", title, content, short || kind.endsWith("_message"));
}

/** `open` is the same at each draw, so a fold stays as its reader left it. */
function entry(kind, title, content, open) {
  const heading = h("h3", null, title);
  return h(
    "li",
    { "data-step": kind },
    content
      ? h(
          "details",
          { open: open || null },
          h("summary", null, heading, h("span.clip", { "aria-hidden": true }, content.slice(0, 200))),
          h("pre", { dir: "auto" }, content),
        )
      : h("div.bare", null, heading, h("small", null, "no content")),
  );
}

const strip = (turn) =>
  h(
    "li.turn",
    null,
    h("strong", null, `Turn ${turn.turn ?? "?"}`),
    h("span", null, joined(turn.model, tokens(turn))),
    cacheHit(turn),
    h("span.numeric", null, joined(usd(turn.cost_usd, true), turn.cost_usd != null && "estimate")),
  );

/** The server has made the tree, of harmless elements only: see ui/markdown.py. */
const node = (part) => (typeof part === "string" ? part : h(part[0], part[1], part[2].map(node)));
