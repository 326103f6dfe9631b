// Spend and tokens over time, beside the period before, and how fast and reliable each model and tool was.

import { href, link } from "../address.js";
import { request } from "../api.js";
import { h } from "../dom.js";
import { compact, cost, counted, duration, money, moment, number } from "../format.js";
import { card, clipped, figures, notes, quiet, table } from "../parts.js";
import { WEEK_MS, rangeQuery } from "../range.js";
import { amountNotes, costMarks, costTitle, costsOf, damageNote, exactTokens, explainedCost } from "./amounts.js";
import { periodName, stackedBars } from "./cost-chart.js";
import { gettingStarted } from "./team.js";

const KEYS = ["model", "agent", "user", "tenant", "service", "version"];
const COUNTS = { model_calls: "Calls", agent_spans: "Spans", runs: "Runs" };
const COLOURS = 7;
const MOST_ROWS = 50;
// Sums over days cost the server more than a window does, and change more slowly. Slow ones wait longer.
const FRESH_MS = 10_000;
let last = null;

const query = (address) => ({ by: address.by, ...rangeQuery(address, WEEK_MS) });
const keyOf = (address) => JSON.stringify(query(address));

export const costView = {
  id: "cost",
  title: "Cost",
  journal: { defaultMs: WEEK_MS },
  async loadFirst({ address }) {
    if (last?.key === keyOf(address) && Date.now() < last.freshUntil) return;
    const began = Date.now();
    const reply = await request("api/panel/spending", query(address));
    const freshUntil = Date.now() + Math.max(FRESH_MS, 10 * (Date.now() - began));
    last = { ...reply, key: keyOf(address), freshUntil, asked: address };
  },
  draw({ address, problem }) {
    if (!last) return !problem && quiet("Loading…");
    const { by, tables } = last;
    const { total, rows } = tables[by];
    const stale = last.key !== keyOf(address);
    if (!rows.length && !tables.model.rows.length && !tables.tool.rows.length) {
      const wider = address.last !== "all" && href({ last: "all", window_ms: null, to: null });
      const hint = wider && h("p", null, h("a", { href: wider }, "Look at the whole journal"));
      const damage = damageNote(tables[by]);
      return [gettingStarted("No model or tool was called in this range", hint), damage && notes(damage)];
    }
    const measure = measureOf(total, address.measure);
    const ranked = rows.toSorted((one, other) => (measure.of(other) ?? -1) - (measure.of(one) ?? -1));
    const unpriced = tables.model.rows.filter((row) => row.key && row.usage && !cost(row));
    return h(
      "div.spend",
      { "aria-busy": stale },
      totals(total, tables.model.total),
      notes(...amountNotes(total, { unpriced: unpriced.map(({ key }) => key) })),
      h(
        "section.card.fits",
        null,
        controls(total, measure, address),
        chart(ranked, measure),
        notes(...coverage(last)),
        spendTable(ranked, measure),
      ),
      h("div.speeds", null, speedTable("Models", "model"), speedTable("Tools", "tool")),
    );
  },
};

const tokensOf = ({ usage } = {}) =>
  (usage?.input_tokens ?? usage?.output_tokens) == null
    ? null
    : (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0);
const currencies = (total) => costsOf(total).map(({ currency }) => currency ?? "cost");

/** Currencies are never added up, so each is a measure of its own, as tokens are. */
function measureOf(total, wanted) {
  const all = [...currencies(total), "tokens"];
  const id = [wanted, "USD", all[0]].find((each) => all.includes(each));
  if (id === "tokens") return { id, of: tokensOf, write: compact, text: (row) => compact(tokensOf(row)) };
  const own = (row) => costsOf(row).find(({ currency }) => (currency ?? "cost") === id);
  const { currency } = own(total);
  return {
    id,
    of: (row) => own(row)?.amount,
    write: (amount) => money({ amount, currency }),
    text: (row) => money(own(row)),
  };
}

function change(now, before) {
  if (now == null || !before) return undefined;
  const percent = Math.round((now / before - 1) * 100);
  return percent ? `${percent > 0 ? "▲" : "▼"} ${number(Math.abs(percent))}%` : "the same";
}

function totals(total, calls) {
  const { usage, previous } = total;
  const before = (text) => text && `${text} before`;
  return figures(
    [costTitle(total), explainedCost(total), before(previous && cost(previous))],
    ["Tokens in", compact(usage?.input_tokens), before(compact(previous?.usage?.input_tokens))],
    ["Of those, cached", compact(usage?.cache_read_tokens)],
    ["Tokens out", compact(usage?.output_tokens), before(compact(previous?.usage?.output_tokens))],
    ["Model calls", number(calls.count)],
  );
}

function coverage({ tables, by, to_ms, unit, utc_offset_minutes }) {
  const { hint, complete_from, sampled } = tables[by];
  const elsewhere = utc_offset_minutes !== -new Date(to_ms).getTimezoneOffset();
  const offset = `UTC${utc_offset_minutes < 0 ? "−" : "+"}${Math.abs(utc_offset_minutes) / 60}`;
  return [
    complete_from && `The journal is complete only from ${moment(complete_from)}.`,
    damageNote(tables[by]),
    hint,
    sampled && "Sampled: a process kept only some of its traces, so the amounts may be too low.",
    elsewhere && `Each ${unit} is on the server's clock, ${offset}.`,
  ];
}

function controls(total, measure, address) {
  const choice = (key, value, text, chosen) =>
    h(
      "button",
      { "aria-pressed": value === chosen, onclick: () => (location.hash = href({ [key]: value })) },
      text,
    );
  const paid = currencies(total);
  return h(
    "header",
    null,
    h(
      "div.segments",
      { role: "group", "aria-label": "Measure" },
      paid.map((id) => choice("measure", id, paid.length > 1 ? id : "Cost", measure.id)),
      choice("measure", "tokens", "Tokens", measure.id),
    ),
    h(
      "div.segments",
      { role: "group", "aria-label": "Stacked by" },
      KEYS.map((key) => choice("by", key, key[0].toUpperCase() + key.slice(1), address.by ?? KEYS[0])),
    ),
  );
}

const nameOf = (by, key) => key ?? `No ${by}`;
const filterFor = (by, key) =>
  key == null ? { without: by } : { [by === "version" ? "service_version" : by]: key };

/** The runs of the range that was asked for, or of a stretch of time. */
function runsHref(filter, stretch) {
  const { asked, from_ms, to_ms } = last;
  const whole = { last: query(asked).last && to_ms - from_ms, to: asked.to };
  const range =
    stretch && stretch[0] < stretch[1] ? { last: stretch[1] - stretch[0], to: stretch[1] } : whole;
  return link({ view: "runs", ...filter, sort: "cost", ...range });
}

function chart(ranked, measure) {
  const { by, periods, over_time, from_ms, to_ms } = last;
  const series = new Map(ranked.slice(0, COLOURS).map(({ key }, index) => [key ?? null, index]));
  const rowsOf = new Map(periods.map(({ key }) => [key, []]));
  for (const row of over_time) rowsOf.get(row.key[1])?.push(row);
  const columns = periods.map((period) => {
    const [rows, name] = [rowsOf.get(period.key), periodName(period.key)];
    const stretch = [Math.max(period.from_ms, from_ms), Math.min(period.to_ms, to_ms)];
    const cut = [
      "Covers",
      stretch[1] - stretch[0] < period.to_ms - period.from_ms ? `only part of this ${last.unit}` : null,
    ];
    const sum = (some) => some.reduce((total, row) => total + (measure.of(row) ?? 0), 0);
    const part = (row) => ({
      value: measure.of(row),
      series: series.get(row.key[0]),
      href: runsHref(filterFor(by, row.key[0]), stretch),
      tip: [
        `${nameOf(by, row.key[0])}, ${name}`,
        ["Cost", cost(row)],
        ["Tokens", exactTokens(row)],
        cut,
        ...costMarks(row),
      ],
    });
    const merged = (series, title, some, range) => ({
      value: sum(some),
      series,
      href: runsHref({}, range),
      tip: [title, [measure.id === "tokens" ? "Tokens" : "Cost", marked(some, measure, sum(some))], cut],
    });
    const others = rows.filter((row) => !series.has(row.key[0]));
    const own = rows.filter((row) => series.has(row.key[0])).map(part);
    const earlier = rows.flatMap((row) => row.previous ?? []);
    return {
      key: period.key,
      parts: [
        ...own.sort((one, other) => one.series - other.series),
        merged("others", `All others, ${name}`, others, stretch),
      ].filter(({ value }) => value > 0),
      before: earlier.length
        ? merged(
            "before",
            `The period before, beside ${name}`,
            earlier,
            stretch.map((ms) => ms - (to_ms - from_ms)),
          )
        : null,
    };
  });
  if (!columns.some(({ parts, before }) => parts.length || before?.value))
    return quiet("Nothing to draw in this range.");
  return [
    stackedBars(columns, measure.write),
    h(
      "p.spend-note",
      null,
      columns.some(({ before }) => before) && [
        h("i.swatch", { "data-series": "before" }),
        "The period before. ",
      ],
      `An amount falls in the ${last.unit} of its call. A bar opens the runs that began then, each with all of its calls.`,
    ),
  ];
}

/** A sum of rows keeps the marks of its parts. */
function marked(rows, measure, amount) {
  if (measure.id === "tokens") return number(amount);
  const estimated = rows.flatMap(costsOf).some(({ source }) => source === "estimated");
  const partial = rows.some((row) => row.unpriced_calls > 0 || costsOf(row).some((each) => each.partial));
  return `${estimated ? "~" : ""}${measure.write(amount)}${partial ? "+" : ""}`;
}

const rowLink = (by, { key }, ...more) =>
  h(
    "a.row-link",
    { href: runsHref(filterFor(by, key)), class: key == null ? "unknown" : null },
    more,
    clipped(nameOf(by, key)),
  );
const theRest = (rows) =>
  rows.length > MOST_ROWS &&
  h(
    "p.spend-note",
    null,
    `And ${counted(rows.length - MOST_ROWS, "more row")}, which otel-prism stats lists.`,
  );

function spendTable(ranked, measure) {
  const { by, tables } = last;
  const compared = Boolean(tables[by].total.previous);
  const columns = {
    [by[0].toUpperCase() + by.slice(1)]: "",
    [COUNTS[tables[by].counts]]: "w-s numeric not-phone",
    Tokens: "w-s numeric",
    Cost: "w-m numeric",
    ...(compared && {
      [measure.id === "tokens" ? "Tokens before" : "Cost before"]: "w-m numeric not-phone",
      Change: "w-m numeric not-phone",
    }),
  };
  const row = (each, index) => [
    JSON.stringify(each.key ?? null),
    rowLink(by, each, h("i.swatch", { "data-series": index < COLOURS ? index : "others" })),
    number(each.count),
    compact(tokensOf(each)),
    explainedCost(each),
    ...(compared ? [measure.text(each.previous), change(measure.of(each), measure.of(each.previous))] : []),
  ];
  return [table("Spend", columns, ranked.slice(0, MOST_ROWS).map(row)), theRest(ranked)];
}

function speedTable(title, by) {
  const rows = last.tables[by].rows
    .filter(({ count }) => count)
    .sort((one, other) => (other.p95_ms ?? -1) - (one.p95_ms ?? -1));
  const rate = ({ errors, count }) =>
    errors / count < 0.001 ? "<0.1%" : `${Number(((errors / count) * 100).toFixed(1))}%`;
  const row = (each) => [
    JSON.stringify(each.key ?? null),
    rowLink(by, each),
    number(each.count),
    duration(each.p50_ms),
    duration(each.p95_ms),
    each.errors
      ? h(
          "span.bad",
          { tip: () => [`${number(each.errors)} of ${counted(each.count, "call")} failed or were lost`] },
          rate(each),
        )
      : "0%",
  ];
  const columns = {
    Name: "",
    Calls: "w-xs numeric not-phone",
    p50: "w-xs numeric",
    p95: "w-xs numeric",
    "Error rate": "w-s numeric",
  };
  return (
    rows.length > 0 &&
    card(
      title,
      h("small", null, "Slowest first"),
      table(title, columns, rows.slice(0, MOST_ROWS).map(row)),
      theRest(rows),
    )
  );
}
