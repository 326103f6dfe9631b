// How the table, the pickers and the card name a trajectory's parts.

import { h } from "../dom.js";
import { day, joined, moment, number, share, usd } from "../format.js";

export const issueName = (issue) => `#${String(issue).replace(/^#/, "")}`;

export const where = ({ repo, issue }) =>
  [repo, issue != null && issueName(issue)].filter(Boolean).join(" ") || undefined;

export const agent = ({ agent_role, backend }) => joined(agent_role, backend !== agent_role && backend);

/** Most streams do not repeat their prompt, so the error or the output stands in. */
export const gist = ({ prompt, error, output, run_id }) =>
  prompt ?? (error || output ? `→ ${error ?? output}` : `run ${run_id}`);

export function ended({ time_ms }) {
  if (time_ms == null) return undefined;
  const year = new Date(time_ms).getFullYear();
  return year === new Date().getFullYear() ? moment(time_ms) : `${day(time_ms)}, ${year}`;
}

export const runCost = (usage) => usd(usage?.cost_usd, usage?.cost_source === "estimated");

/** The input is the whole of it, whichever way the backend counts its cache. */
export function tokens({ whole_input, output_tokens, cache_read_tokens, cache_write_tokens }) {
  const part = (count, words) => count != null && `${number(count)} ${words}`;
  const cache = [part(cache_read_tokens || null, "from cache"), part(cache_write_tokens || null, "to cache")]
    .filter(Boolean)
    .join(", ");
  const input = part(whole_input, "in");
  return joined(input && cache ? `${input} (${cache})` : input || cache, part(output_tokens, "out"));
}

export const cacheHit = ({ cache_hit }) =>
  cache_hit != null && h("span.pill", { class: cache_hit > 0 && "ok" }, `cache hit ${share(cache_hit)}`);

const FIXTURE = "It looks like a test's run: the prompt “ignored”, a sess- id, or only Skill calls.";

export const fixtureTag = ({ fixture }) =>
  fixture && h("span.pill.waiting", { tip: () => [FIXTURE] }, "fixture");
