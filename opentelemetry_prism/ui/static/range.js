// The range in view, and the controls that move it.

import { go } from "./address.js";
import { h } from "./dom.js";
import { duration, moment, range } from "./format.js";

export const SHORTEST_MS = 30_000;
export const LONGEST_MS = 86_400_000;
const DEFAULT_MS = 900_000;
export const WEEK_MS = 7 * LONGEST_MS;
const SHARED = { "15m": DEFAULT_MS, "1h": 3_600_000, "6h": 21_600_000, "24h": LONGEST_MS };
const WINDOW_LENGTHS = { "1m": 60_000, "5m": 300_000, ...SHARED };
const JOURNAL_LENGTHS = { ...SHARED, "7d": WEEK_MS, All: null };

/** For a view of the journal, `last` holds a length that no window can have. Null is the whole journal. */
function journalLength({ last, window_ms }, defaultMs) {
  return last === "all" ? null : Number(last) || Number(window_ms) || defaultMs;
}

export function rangeQuery(address, defaultMs = null) {
  const length = journalLength(address, defaultMs);
  return { last: length && `${length}ms`, to: address.to };
}

/** `shown` is the window that is drawn, once there is one. `journal` is as in views/registry.js. */
export function rangeControls(address, shown, journal) {
  const length = journal
    ? journalLength(address, journal.defaultMs)
    : Number(address.window_ms) || DEFAULT_MS;
  const live = !address.to;
  const end = (journal && Number(address.to)) || (shown?.to_ms ?? Date.now());
  const from = journal ? end - length : (shown?.from_ms ?? end - DEFAULT_MS);
  const text = length ? range(from, end) : live ? "The whole journal" : `Up to ${moment(end)}`;
  const choose = (ms) =>
    go({
      offset: null,
      ...(ms && ms <= LONGEST_MS ? { window_ms: ms, last: null } : { window_ms: null, last: ms ?? "all" }),
    });
  const step = (direction) => {
    const to = Math.round((Number(address.to) || end) + (direction * length) / 2);
    go({ to: direction > 0 && to >= Date.now() ? null : to, offset: null });
  };
  const toggleLive = () => go({ to: live ? Math.round(end) : null });
  return [
    h("span.range-text", { tip: () => [text, ["Length", length && duration(end - from)]] }, text),
    h(
      "div.segments.lengths",
      { role: "group", "aria-label": "Length of the range" },
      Object.entries(journal ? JOURNAL_LENGTHS : WINDOW_LENGTHS).map(([name, ms]) =>
        h("button", { "aria-pressed": ms === length, onclick: () => choose(ms) }, name),
      ),
    ),
    h(
      "div.segments",
      null,
      h("button.chevron.back", {
        "aria-label": "Earlier",
        "aria-disabled": !length,
        tip: () => ["Earlier"],
        onclick: () => length && step(-1),
      }),
      h("button.chevron", {
        "aria-label": "Later",
        "aria-disabled": live || !length,
        tip: () => ["Later"],
        onclick: () => live || !length || step(1),
      }),
    ),
    h(
      "button.button.live",
      {
        "aria-pressed": live,
        tip: () => [live ? "Hold this range" : "Follow the present"],
        onclick: toggleLive,
      },
      "Live",
    ),
  ];
}
