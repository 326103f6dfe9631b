// One trajectory: what the run had and cost, and then its prompt, steps and output in order.

import { viewHref } from "../address.js";
import { h } from "../dom.js";
import { counted, joined, number } from "../format.js";
import { clipped, statusBadge } from "../parts.js";
import { story } from "./trajectory-story.js";
import { agent, cacheHit, ended, fixtureTag, runCost, tokens, where } from "./trajectory-words.js";

const SOURCES = new Map([
  ["reported", "reported by the backend"],
  ["estimated", "estimated"],
  ["unknown-price", "a price or a token count is missing"],
  ["no-usage", "no usage was reported"],
]);
const NAMES_IN_VIEW = 12;

/** `phrase` is what the reader searched for. */
export function trajectoryCard(card, phrase) {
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
    card.truncation &&
      h(
        "p.truncated",
        { role: "note" },
        card.truncation,
        record.source_items_truncated && " Some source items are missing too, but their counts are whole.",
      ),
    story(card, phrase),
  );
}

const fact = ([name, value]) => value && [h("dt", null, name), h("dd", null, value)];

function facts({ record, usage, tool_calls, failed_tool_calls, undercounted }) {
  const counts = Object.entries(record.source_item_counts ?? {});
  const calls = `${undercounted ? "at least " : ""}${counted(tool_calls, "tool call")}`;
  const id = (word, value) => value && h("span", null, `${word} `, h("code", null, value));
  return [
    ["Tools offered", names(record.tools)],
    ["Skills triggered", names(record.skills_triggered) ?? "none"],
    ["Skills available", names(record.skills_available)],
    ["Models", names(usage.models)],
    ["Usage", [h("span", null, joined(counted(usage.turns, "turn"), calls, tokens(usage))), cacheHit(usage)]],
    ["Failed", failed_tool_calls > 0 && toFailures(failed_tool_calls)],
    ["Cost", joined(runCost(usage) ?? "unknown", SOURCES.get(usage.cost_source) ?? usage.cost_source)],
    ["Review round", record.review_round?.toString()],
    ["Retries", record.retry_count?.toString()],
    ["Source items", joined(...counts.map(([name, count]) => `${number(count)} ${name}`))],
    ["Ids", [id("run", record.run_id), id("trace", record.trace_id), id("session", record.session_id)]],
  ];
}

/** Each press goes to the next failure, and the last leads back to the first. */
function toFailures(count) {
  const next = ({ currentTarget: button }) => {
    const failures = button.closest("article").querySelectorAll("[data-step=tool_result][data-outcome=failed]");
    button.presses = (button.presses ?? 0) + 1;
    failures[(button.presses - 1) % failures.length]?.scrollIntoView({ block: "center" });
  };
  return h("button.to-failures.bad", { onclick: next }, counted(count, "tool call"));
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
