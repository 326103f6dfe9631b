// One run: its figures above its waterfall. A big run's first rows are asked for first, and then the rest.

import { href, link, token, viewHref } from "../address.js";
import { asMissing, request } from "../api.js";
import { h } from "../dom.js";
import { compact, joined, moment, number } from "../format.js";
import { clipped, figures, notes, quiet, statusBadge } from "../parts.js";
import { amountNotes, costTitle, damageNote, explainedCost } from "./amounts.js";
import { buildOutline } from "./outline.js";
import { runLength, runReport } from "./run-report.js";
import { Waterfall } from "./waterfall.js";

const FIRST_ROWS = 100;
const OWN_KEYS = { run: null, span: null, find: null, show: null };
let open = null;

function stateOf({ run }) {
  if (open?.id !== run) open = { id: run, waterfall: new Waterfall() };
  return open;
}

const mayChange = ({ reply, outline }) => outline.running.length > 0 || reply.run.status === "suspended";

async function fetchOutline(state, query) {
  const reply = await request("api/panel/outline", { run: state.id, ...query }).catch(asMissing);
  state.missing = reply.missing;
  if (reply.missing) return;
  // While nothing changes, a reply holds only the time.
  state.reply = { ...state.reply, ...reply };
  state.outline = buildOutline(state.reply);
}

export const runPage = {
  forget: () => (open = null),
  name: (address) => stateOf(address).reply?.run.name,
  report(address) {
    const { reply, outline } = stateOf(address);
    if (!reply?.whole) throw new Error("The run has not loaded.");
    return runReport(reply, outline);
  },
  async loadFirst({ address, redraw }) {
    const state = stateOf(address);
    if (!state.reply) await fetchOutline(state, { limit: FIRST_ROWS });
    else if (state.reply.whole && !address.to && mayChange(state)) {
      await fetchOutline(state, { seen: state.reply.revision });
    }
    if (state.reply?.whole === false) {
      redraw();
      await fetchOutline(state, {});
    }
    const span = state.outline?.byId.get(address.span);
    if (!span || (state.recorded?.id === span.id && state.recorded.asked === span.status)) return;
    redraw();
    const reply = await request("api/panel/span", { run: state.id, span: span.id }).catch(asMissing);
    state.recorded = { ...reply, id: span.id, asked: span.status };
  },
  async load({ panel, address }) {
    const state = stateOf(address);
    if (!state.reply || !panel.trajectories || !token() || state.hasTrajectory) return;
    // The waterfall needs no token, so a stale one only costs it the link.
    const reply = await request("api/panel/recorded", { run_id: state.reply.run.run_id }).catch(() => null);
    state.hasTrajectory = reply?.recorded;
  },
  draw(context) {
    const state = stateOf(context.address);
    const waiting = state.missing ? quiet(state.missing) : !context.problem && quiet("Loading…");
    return [
      h("a.back-link", { href: href(OWN_KEYS) }, "← All runs"),
      state.reply && !state.missing ? content(state, context) : waiting,
    ];
  },
  drawn(page, { address, redraw }) {
    stateOf(address).waterfall.drawn(page);
    page.onscroll = redraw;
  },
};

function content(state, context) {
  const { reply, outline, waterfall, recorded } = state;
  const { run } = reply;
  const toErrors =
    reply.whole && outline.errors.length > 0
      ? h(
          "button.to-errors",
          { "aria-label": "Go to each error", onclick: () => waterfall.next(outline.errors) },
          number(run.errors),
        )
      : number(run.errors);
  const cached = run.usage?.cache_read_tokens != null && `${compact(run.usage.cache_read_tokens)} cached`;
  const otherRun = (id) => [
    "Also in this trace: ",
    h("a", { href: href({ ...OWN_KEYS, run: id }) }, `run ${id}`),
  ];
  const more = reply.other_runs.length - 5;
  return [
    title(run, state.hasTrajectory),
    figures(
      [run.status === "running" ? "Elapsed" : "Took", runLength(run, outline)],
      ["Model calls", number(run.provider_attempts)],
      ["Tool calls", number(run.tool_calls), run.blocked_tools > 0 && `${number(run.blocked_tools)} blocked`],
      ["Errors", toErrors, null, run.errors > 0 && "bad"],
      ["Tokens in", compact(run.usage?.input_tokens), cached],
      ["Tokens out", compact(run.usage?.output_tokens)],
      [costTitle(run), explainedCost(run)],
    ),
    notes(
      context.address.to &&
        mayChange(state) &&
        `Live is off, so this is the run as it was at ${moment(reply.now_ms)}.`,
      outline.lost.length > 0 &&
        "A process died. Its open spans end at its last sign of life, so they took at least that long.",
      run.exhaustion,
      ...amountNotes(run, { unpriced: reply.unpriced_models, inFlight: reply.calls_in_flight }),
      damageNote(reply),
      run.sampled && "Sampled: a process kept only some of its traces.",
      ...reply.other_runs.slice(0, 5).map(otherRun),
      more > 0 &&
        h("a", { href: link({ view: "runs", q: run.trace_id }) }, `And ${number(more)} more in this trace`),
    ),
    waterfall.draw(outline, { reply, named: reply.named_span, recorded }, context),
  ];
}

function title(run, hasTrajectory) {
  const filter = (key, text) =>
    run[key] && h("a", { href: link({ view: "runs", [key]: run[key] }) }, clipped(text));
  return h(
    "header.run-title",
    null,
    h("h2", null, clipped(run.name)),
    run.label && h("span.pill", null, clipped(run.label)),
    statusBadge(run.status),
    hasTrajectory && h("a", { href: viewHref("trajectories", { run: run.run_id }) }, "Trajectory →"),
    h(
      "p.run-about",
      null,
      h("span", null, moment(run.start_ms)),
      filter("service", joined(run.service, run.service_version)),
      filter("host", `host ${run.host}`),
      filter("session", `session ${run.session}`),
      filter("user", `user ${run.user}`),
      run.rating != null && h("span", null, `rated ${run.rating}`),
      clipped(`run ${run.run_id}`),
    ),
  );
}
