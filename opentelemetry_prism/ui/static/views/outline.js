// A run's spans as a tree, from the rows of api/panel/outline. Times are milliseconds from the run's start.

import { joined } from "../format.js";

const KIND_WORDS = { delegation: "delegate to", other: "" };
const TOKENS = ["input_tokens", "output_tokens", "cache_read_tokens"];

/** `spans` are in reading order, so those beneath a span are the ones from its `index` to its `until`. */
export function buildOutline(reply) {
  const now = reply.now_ms - reply.run.start_ms;
  const read = (values) => {
    const span = { children: [] };
    reply.fields.forEach((name, index) => (span[name] = values[index]));
    span.status ??= "succeeded";
    span.start /= 1000;
    if (span.status === "running") span.duration_ms = Math.max(now - span.start, 0);
    else span.duration_ms = span.length == null ? null : span.length / 1000;
    span.end = span.start + span.duration_ms;
    return span;
  };
  const [roots, rest] = [reply.roots, reply.spans].map((rows) =>
    rows.map(read).sort((a, b) => a.start - b.start),
  );
  const [byId, byRun] = [new Map(), new Map()];
  for (const span of roots.concat(rest)) {
    byId.set(span.id, span);
    if (span.own_id && !byRun.has(span.own_id)) byRun.set(span.own_id, span);
  }
  for (const span of rest) {
    const above = byId.get(span.parent) ?? byRun.get(span.orphan_of);
    span.above = above && above !== span ? above : (roots.findLast((x) => x.start <= span.start) ?? roots[0]);
    span.above.children.push(span);
  }
  const spans = [];
  let [from, to] = [0, 0];
  for (const pending = roots.toReversed(); pending.length;) {
    const span = pending.pop();
    Object.assign(span, {
      index: spans.length,
      depth: span.above ? span.above.depth + 1 : 0,
      own: ownTime(span),
    });
    [from, to] = [Math.min(from, span.start), Math.max(to, span.end)];
    spans.push(span);
    for (let at = span.children.length; at--;) pending.push(span.children[at]);
  }
  for (const span of spans.toReversed()) span.until = span.children.at(-1)?.until ?? span.index + 1;
  const innermost = (status) =>
    spans.filter((span) => span.status === status && !span.children.some((child) => child.status === status));
  const timed = spans.filter((span) => span.above && span.own != null);
  return {
    spans,
    byId,
    from,
    to,
    slowest: timed.length ? [timed.reduce((most, span) => (span.own > most.own ? span : most))] : [],
    errors: spans.filter((span) => span.began_error),
    running: innermost("running"),
    lost: innermost("lost"),
  };
}

/** The part of its time in which none of its children was at work. */
function ownTime({ start, end, duration_ms, children }) {
  if (duration_ms == null) return null;
  let [covered, reached] = [0, start];
  for (const child of children) {
    const until = Math.min(child.end, end);
    covered += Math.max(0, until - Math.max(child.start, reached));
    reached = Math.max(reached, until);
  }
  return Math.max(0, duration_ms - covered);
}

export const kindWord = ({ kind }) => KIND_WORDS[kind] ?? kind;
export const spanName = (span) => joined(span.name, span.label) ?? "";
export const spanTitle = (span) => `${kindWord(span)} ${spanName(span)}`.trim();

/** The usage, costs and retried calls of a span and all beneath it. */
export function sumsOf(span, { spans }) {
  if (span.sums) return span.sums;
  const [usage, amounts] = [{}, new Map()];
  let [estimated, partial, retries] = [false, false, 0];
  for (const each of spans.slice(span.index, span.until)) {
    for (const key of TOKENS) if (each[key] != null) usage[key] = (usage[key] ?? 0) + each[key];
    if (each.cost != null) amounts.set(each.currency, (amounts.get(each.currency) ?? 0) + each.cost);
    estimated ||= Boolean(each.estimated);
    partial ||= Boolean(each.partial);
    if (each !== span && each.details?.attempt) retries += 1;
  }
  const source = estimated ? "estimated" : "reported";
  const costs = [...amounts].map(([currency, amount]) => ({ amount, currency, source, partial }));
  return (span.sums = { usage: Object.keys(usage).length ? usage : undefined, costs, retries });
}

/** The spans that have each word, or for a quoted text just that title, and the rows that lead to them. */
export function search({ spans }, text) {
  const wanted = text.trim().toLowerCase();
  const [title, words] = [wanted.match(/^"(.*)"$/s)?.[1], wanted.split(/\s+/)];
  const fits = (span) => {
    if (title != null) return spanTitle(span).toLowerCase() === title;
    const said = [spanTitle(span), span.status, span.error, span.details?.verdict].join(" ").toLowerCase();
    return span.id === wanted || words.every((word) => said.includes(word));
  };
  const found = new Set(spans.filter(fits));
  const shown = new Set();
  for (let span of found) for (; span && !shown.has(span); span = span.above) shown.add(span);
  return { found, shown };
}

/** Spans of one title as one step, the longest in total first. One inside its like adds no time twice. */
export function stepsOf(outline) {
  if (outline.steps) return outline.steps;
  const steps = new Map();
  for (const span of outline.spans.filter(({ above }) => above)) {
    const title = spanTitle(span);
    if (!steps.has(title)) steps.set(title, { title, span, count: 0, errors: 0, until: 0 });
    const step = steps.get(title);
    step.count += 1;
    step.errors += span.began_error ?? 0;
    if (span.duration_ms == null) continue;
    if (span.status === "running" || span.status === "lost") step.status = span.status;
    if (span.index >= step.until)
      [step.total, step.until] = [(step.total ?? 0) + span.duration_ms, span.until];
    step.own = (step.own ?? 0) + span.own;
    if (!(step.longest?.duration_ms >= span.duration_ms)) step.longest = span;
  }
  return (outline.steps = [...steps.values()].sort((one, other) => (other.total ?? -1) - (one.total ?? -1)));
}
