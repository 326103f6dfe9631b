// A page of the runs that match, under the count and the sum of them all. A session reads as a conversation.

import { href, link } from "../address.js";
import { request } from "../api.js";
import { h } from "../dom.js";
import { clock, compact, counted, day, duration, exactCost, joined, number, took } from "../format.js";
import { clipped, figures, notes, quiet, statusBadge, table } from "../parts.js";
import { rangeQuery } from "../range.js";
import { amountNotes, costTitle, damageNote, exactTokens, explainedCost } from "./amounts.js";
import { NO_FILTERS, filterControls, filterQuery, isFiltered } from "./run-filters.js";
import { gettingStarted } from "./team.js";

const PAGE = 50;
const COLUMNS = {
  Run: "of-name",
  "Service, host, session": "of-service",
  Status: "of-status",
  Started: "of-start",
  Took: "of-length numeric",
  Turns: "of-turns numeric wide-only",
  Tokens: "of-tokens numeric",
  Cost: "of-cost numeric",
};
// The last reply, which stays in view while the next one loads.
let list = null;
// The row that was last opened, and where on the screen it was.
let opened = null;
let drawnLast = {};

const query = (address) => ({
  ...filterQuery(address),
  ...rangeQuery(address),
  sort: address.sort,
  offset: address.offset,
  limit: PAGE,
  choices: true,
});
const keyOf = (address) => JSON.stringify(query(address));
const rowKey = (run) => `${run.trace_id} ${run.run_id}`;

export const runList = {
  name: ({ session }) => (session ? `Session ${session}` : undefined),
  async loadFirst({ address }) {
    list = { ...(await request("api/runs", query(address))), key: keyOf(address), asked: address };
  },
  draw(context) {
    if (!list) return !context.problem && quiet("Loading…");
    const { asked, total, sum, session, runs } = list;
    const ranged = Object.values(rangeQuery(asked)).some(Boolean);
    if (!total && !list.damaged_records && !ranged && !isFiltered(asked) && !isFiltered(context.address)) {
      return gettingStarted("The journal has no runs yet");
    }
    const isConversation = session && total > 0 && !asked.sort;
    const now = context.panel?.present.to_ms;
    const stale = list.key !== keyOf(context.address);
    const sampled = runs.some((run) => run.sampled) && "Sampled: a process kept only some of its traces.";
    return [
      session && total > 0 && sessionTotal(session, ranged || isFiltered({ ...asked, session: null })),
      h(
        "section.card.explorer.fits",
        { key: "explorer", "aria-busy": stale },
        filterControls(list, context),
        h(
          "div.matches",
          null,
          h(
            "p.sum",
            null,
            h("strong", null, counted(total, "run")),
            ranged ? ` that began in this range` : " in the whole journal",
            sum.usage && [" · ", exactTokens(sum)],
            explainedCost(sum) && [" · ", explainedCost(sum, exactCost)],
          ),
          notes(...amountNotes(sum), damageNote(list), sampled),
        ),
        runs.length
          ? table("Runs", COLUMNS, isConversation ? turns(list, now) : runs.map((run) => row(run, now)))
          : noMatch(ranged),
        pages(list, isConversation),
      ),
    ];
  },
  drawn(page, { address }) {
    if (list?.key !== keyOf(address)) return;
    const back = page !== drawnLast.page && opened?.list === list.key;
    const row =
      back && [...page.querySelectorAll(".row-link")].find(({ dataset }) => dataset.row === opened.row);
    if (row) {
      page.scrollTop += row.getBoundingClientRect().top - opened.top;
      row.focus({ preventScroll: true });
    } else if (drawnLast.key !== list.key) page.scrollTop = 0;
    drawnLast = { page, key: list.key };
  },
};

function sessionTotal(session, isPart) {
  const { usage, statuses, run_count } = session;
  const others = Object.entries(statuses).filter(([status]) => status !== "succeeded");
  const whole = link({ view: "runs", session: session.session });
  return [
    h(
      "header.run-title",
      { key: "session" },
      h("h2", null, clipped(`Session ${session.session}`)),
      isPart && h("a", { href: whole }, "Only the runs that match are counted. Show the whole session"),
    ),
    figures(
      ["Runs", number(run_count), joined(...others.map(([status, count]) => `${number(count)} ${status}`))],
      ["Time in runs", took({ ...session, status: (statuses.lost || statuses.running) && "lost" })],
      [
        "Tokens in",
        number(usage?.input_tokens),
        usage?.cache_read_tokens != null && `${number(usage.cache_read_tokens)} cached`,
      ],
      ["Tokens out", number(usage?.output_tokens)],
      [costTitle(session), explainedCost(session, exactCost)],
    ),
  ];
}

/** Oldest first, numbered, each with the pause before it. */
function turns({ runs, total, asked }, now) {
  const first = total - (Number(asked.offset) || 0) - runs.length + 1;
  return runs.toReversed().map((run, index, all) => {
    const before = all[index - 1];
    const pause = before?.status !== "lost" && run.start_ms - before?.start_ms - before?.duration_ms;
    return row(run, now, first + index, pause > 0 && `after ${duration(pause)}`);
  });
}

function row(run, now, turn, pause) {
  const remember = ({ currentTarget }) => {
    opened = { list: list.key, row: rowKey(run), top: currentTarget.getBoundingClientRect().top };
  };
  const { input_tokens, output_tokens } = run.usage ?? {};
  const tone = run.rating > 0 ? "good" : run.rating < 0 ? "poor" : null;
  return [
    rowKey(run),
    h(
      "a.row-link",
      { href: href({ run: run.run_id }), "data-row": rowKey(run), onclick: remember },
      turn && h("span.ordinal", null, turn),
      h(
        "span.two-lines",
        null,
        clipped(joined(run.name, run.label)),
        h(
          "small",
          null,
          pause ? h("span.clip", null, pause) : !turn && h("code", null, run.run_id.slice(0, 8)),
          run.rating != null && h("span.rating", { class: tone }, `rated ${run.rating}`),
        ),
      ),
    ),
    [
      clipped(joined(run.service, run.host, run.service_version) ?? ""),
      run.session && h("a", { href: link({ view: "runs", session: run.session }) }, clipped(run.session)),
    ],
    [statusBadge(run.status), run.errors > 0 && h("small", null, counted(run.errors, "error"))],
    [clock(run.start_ms), h("small", null, day(run.start_ms))],
    run.status === "running" && now > run.start_ms
      ? took({ status: "running", duration_ms: now - run.start_ms })
      : took(run),
    number(run.turns.model + run.turns.deterministic),
    [
      input_tokens != null && `${compact(input_tokens)} in`,
      output_tokens != null && h("small", null, `${compact(output_tokens)} out`),
    ],
    explainedCost(run),
  ];
}

function noMatch(ranged) {
  const { asked, total } = list;
  if (total)
    return quiet(
      "This page is past the last run. ",
      h("a", { href: href({ offset: null }) }, "Go to the first"),
    );
  return quiet(
    ranged ? "No run matches in this range. " : "No run matches. ",
    ranged && h("a", { href: href({ last: null, window_ms: null, to: null }) }, "Search the whole journal"),
    ranged && isFiltered(asked) && " · ",
    isFiltered(asked) && h("a", { href: href(NO_FILTERS) }, "Clear the filters"),
  );
}

function pages({ runs, total, truncated, asked }, isConversation) {
  const from = Number(asked.offset) || 0;
  const turn = (text, offset) => h("a", { key: text, href: href({ offset: Math.max(offset, 0) }) }, text);
  const first = isConversation ? total - from - runs.length : from;
  const [back, on] = [from > 0, truncated];
  return (
    runs.length > 0 &&
    (back || on) &&
    h(
      "nav.pages",
      { "aria-label": "Pages" },
      h("small", null, `${number(first + 1)} to ${number(first + runs.length)} of ${number(total)}`),
      isConversation
        ? [on && turn("← Earlier runs", from + PAGE), back && turn("Later runs →", from - PAGE)]
        : [back && turn("← Previous", from - PAGE), on && turn("Next →", from + PAGE)],
    )
  );
}
