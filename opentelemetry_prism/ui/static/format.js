// Numbers and times for people. An unknown value gives undefined, which is drawn as nothing.

const known =
  (format) =>
  (value, ...rest) =>
    value == null ? undefined : format(value, ...rest);
const pad = (number) => String(number).padStart(2, "0");
const DAY = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** Follows timeline/wording.py: each form is chosen after rounding, so a carry gives 1m and never 60s. */
export const duration = known((ms) => {
  if (ms < 0.5) return "<1ms";
  if (Math.round(ms) < 1000) return `${Math.round(ms)}ms`;
  if (Math.round(ms / 100) < 600) return `${Math.round(ms / 100) / 10}s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${seconds % 60 ? `${pad(seconds % 60)}s` : ""}`;
  const minutes = Math.round(ms / 60_000);
  return `${Math.floor(minutes / 60)}h${pad(minutes % 60)}m`;
});

/** The length of a run or a span. A lost one ends at its process's last sign of life. */
export function took({ status, duration_ms }) {
  const length = duration(duration_ms);
  if (length && status === "lost") return `at least ${duration_ms < 0.5 ? "0s" : length}`;
  return length && status === "running" ? `${length} so far` : length;
}

export function clock(ms, seconds = true) {
  const date = new Date(ms);
  return [date.getHours(), date.getMinutes(), ...(seconds ? [date.getSeconds()] : [])].map(pad).join(":");
}

export const day = (ms) => DAY.format(ms);
const sameDay = (one, other) => new Date(one).toDateString() === new Date(other).toDateString();

/** A time, with its date unless that is today. */
export const moment = (ms) => (sameDay(ms, Date.now()) ? clock(ms) : `${day(ms)}, ${clock(ms)}`);

export function range(from, to) {
  if (sameDay(from, to)) return `${moment(from)} – ${clock(to)}`;
  return `${day(from)}, ${clock(from)} – ${day(to)}, ${clock(to)}`;
}

export const number = known((value) => value.toLocaleString("en"));
export const compact = known((value) => (value < 10_000 ? number(value) : COMPACT.format(value)));
export const counted = known((count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`);
export const share = known((value) => (value > 0 && value < 0.005 ? "<1%" : `${Math.round(value * 100)}%`));
export const joined = (...parts) => parts.filter(Boolean).join(" · ") || undefined;
export const shownName = (thing) => thing.label ?? thing.name;

export function tokens(usage) {
  const kinds = { input_tokens: "in", output_tokens: "out", cache_read_tokens: "cached" };
  return joined(
    ...Object.entries(kinds).map(([key, word]) => usage?.[key] != null && `${compact(usage[key])} ${word}`),
  );
}

/** The cost of a run or a span. "~" marks an estimate, and "+" an amount that lacks some calls. */
export const cost = (item) => joined(...(item.costs ?? [item.cost]).map((each) => money(each)));
export const exactCost = (item) => joined(...(item.costs ?? [item.cost]).map((each) => money(each, 6)));

export const money = known(({ amount, currency, source, partial }, most = places(amount)) => {
  const digits = amount.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: most });
  const text = currency === "USD" ? `$${digits}` : `${digits} ${currency ?? ""}`.trim();
  return `${source === "estimated" ? "~" : ""}${text}${partial ? "+" : ""}`;
});

export const usd = known((amount, estimated, partial) =>
  money({ amount, currency: "USD", source: estimated && "estimated", partial }),
);

const places = (amount) => (amount >= 1 ? 2 : amount >= 0.001 ? 4 : 6);
