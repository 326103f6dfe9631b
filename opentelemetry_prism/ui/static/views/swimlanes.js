// One lane for each party, with its runs and their tool calls.

import { href, viewHref } from "../address.js";
import { h, percent } from "../dom.js";
import { counted, joined, moment, number, share, shownName } from "../format.js";
import { card, laneFinder, legend, mark, party } from "../parts.js";
import { arrowLayer } from "./arrows.js";
import { chosenLane, lengthOf, revealLane, title, worstFirst } from "./lanes.js";
import { axis, clockTicks, scale } from "./scale.js";
import { hasFailed, stackLanes } from "./stacking.js";
import { teamView } from "./team.js";
import { startZoom } from "./zoom.js";

const LEGEND = {
  run: "Run",
  tool: "Tool",
  running: "Running",
  failed: "Failed",
  lost: "Lost",
  exhausted: "Exhausted",
  denied: "Denied",
  stopped: "Cancelled or suspended",
  request: "Request",
  reply: "Reply",
  open: "Unanswered",
};
const LABELLED_FROM = 0.03;
const MOST_SMALL_LANES = 20;

export const swimlanes = { id: "swimlanes", title: "Swimlanes", draw: teamView(draw, notes) };

const isLarge = ({ lanes }) => lanes.length > MOST_SMALL_LANES;

function notes(window) {
  const { trace, runs, totals } = window;
  const some =
    runs.length < totals.runs
      ? `${number(runs.length)} of ${counted(totals.runs, "run")} are drawn`
      : "only some tool calls and arrows are drawn";
  return [
    trace.thinned && `Thinned: ${some}, failures first. The bands and totals cover them all.`,
    isLarge(window) && "Lanes that need attention come first. Click a name for its arrows.",
  ];
}

function draw(window, { panel, address: { lane: chosen } }) {
  const time = scale(window.from_ms, window.to_ms);
  const order = isLarge(window) ? byUrgency(window, panel.health) : window.lanes;
  const lanes = stackLanes(order, window, chosen, time);
  const isShown = ({ sender, recipient, end_ms, working }) =>
    lanes.has(chosen)
      ? [sender, recipient].includes(chosen)
      : !isLarge(window) || (end_ms == null && !working);
  if (chosen && chosenLane()?.dataset.lane !== chosen) queueMicrotask(revealLane);
  const ticks = clockTicks(time);
  const context = {
    time,
    chosen,
    findLane: laneFinder(window),
    tools: toolsByRun(window),
    usage: new Map(window.utilization.map((usage) => [usage.lane, usage])),
  };
  const zoom = (event) => startZoom(event, time);
  return card(
    "Timeline",
    legend(LEGEND),
    h("div.ruler", { onpointerdown: zoom }, h("span", null, "Drag to zoom"), axis(ticks)),
    h(
      "div.lanes",
      { onkeydown: moveFocus, onpointerdown: zoom },
      h(
        "div.overlay",
        { key: "overlay" },
        h("i.brush"),
        h(
          "div",
          null,
          ticks.map(({ at }) => h("i.gridline", { style: { left: percent(at) } })),
        ),
        arrowLayer(window, lanes, time, isShown),
      ),
      [...lanes.values()].map((stacked) => laneRow(stacked, context)),
    ),
  );
}

function byUrgency({ lanes }, health) {
  const places = new Map(worstFirst(health).map(({ lane }, place) => [lane, place]));
  const place = ({ id, kind }) => (kind === "you" ? -1 : (places.get(id) ?? places.size));
  return lanes.toSorted((one, other) => place(one) - place(other));
}

/** A tool call goes with the newest run of its lane and trace that was under way for all of it. */
function toolsByRun({ runs, tools }) {
  const key = (bar) => `${bar.lane} ${bar.trace_id}`;
  const candidates = Map.groupBy(
    runs.toSorted((one, other) => other.start_ms - one.start_ms),
    key,
  );
  return Map.groupBy(tools, (tool) => {
    const begun = (candidates.get(key(tool)) ?? []).filter((run) => run.start_ms <= tool.start_ms);
    return begun.find((run) => (run.end_ms ?? Infinity) >= (tool.end_ms ?? Infinity)) ?? begun[0];
  });
}

function laneRow({ lane, height, bars, counts }, context) {
  const isChosen = lane.id === context.chosen;
  const usage = context.usage.get(lane.id);
  const remark = { remote: "remote", group: "group" }[lane.kind] ?? (usage && share(usage.share));
  const tip = () => [
    shownName(lane),
    ["Busy", usage && `${share(usage.share)} of the range`],
    ["Service", lane.services?.join(", ")],
    ["Host", lane.hosts?.join(", ")],
  ];
  return h(
    "div.lane",
    {
      key: lane.id,
      role: "group",
      "aria-label": shownName(lane),
      "aria-current": isChosen || null,
      "data-lane": lane.id,
      "data-kind": lane.kind,
      style: { height: `${height}px` },
    },
    h(
      "a.lane-name",
      { href: href({ lane: isChosen ? null : lane.id }), tabindex: counts.length || isChosen ? 0 : -1, tip },
      party(lane),
      h("small", null, remark),
    ),
    h(
      "div.track",
      null,
      usage?.profile &&
        h(
          "div.band",
          null,
          usage.profile.map((busy) => h("i", { style: { height: percent(busy) } })),
        ),
      bars.map((bar, index) => runBar(bar, lane, index === 0, context)),
      counts.map((count) => countOfRuns(count, lane)),
    ),
  );
}

function countOfRuns({ runs, at, top }, lane) {
  const failed = runs.filter(hasFailed).length;
  return h(
    "a.pill.more-runs",
    {
      key: runs[0].span_id,
      class: failed > 0 && "critical",
      href: href({ lane: lane.id }),
      draggable: false,
      tabindex: -1,
      style: { left: percent(at), top: `${top}px` },
      tip: () => [`Show ${counted(runs.length, "more run")}`, ["Failed", failed ? number(failed) : null]],
    },
    `+${number(runs.length)}`,
  );
}

function runBar({ run, top }, lane, first, { time, tools, findLane }) {
  const name = run.label ? title(findLane(run.lane).name, run.label) : shownName(findLane(run.lane));
  const calls = tools.get(run) ?? [];
  const [start, end] = [Math.max(run.start_ms, time.from), Math.min(run.end_ms ?? time.to, time.to)];
  const inside = scale(start, end);
  const length = (bar) => lengthOf(bar, time.to);
  const facts = (bar) => [
    ["Status", joined(bar.status, bar.error)],
    ["Started", moment(bar.start_ms)],
    [bar.end_ms == null ? "So far" : "Took", length(bar)],
  ];
  const toolNames = () => [...new Set(calls.map((call) => call.name))].join(", ") || undefined;
  const toolBar = (call) =>
    h("i.tool", {
      key: call.span_id,
      "data-status": call.status,
      style: inside.place(call.start_ms, call.end_ms),
      tip: () => [call.name ?? "Tool", ["Tool of", name], ...facts(call), ["Model", run.model]],
    });
  const caption = joined(lane.services?.length > 1 && run.service, length(run));
  const roomy = time.at(end) - time.at(start) >= LABELLED_FROM;
  return h(
    "a.bar",
    {
      key: run.span_id,
      href: viewHref("runs", { run: run.run_id ?? run.trace_id }),
      draggable: false,
      tabindex: first ? 0 : -1,
      "aria-label": `${name}, ${run.status}, ${length(run)}`,
      "data-status": run.status,
      style: { ...time.place(start, end), top: `${top}px` },
      tip: () => [
        name,
        ...facts(run),
        ["Service", run.service],
        ["Host", run.host],
        ["Group", run.group && shownName(findLane(run.group))],
        ["Tools", toolNames()],
        ["Model", run.model],
      ],
    },
    roomy && h("span.caption", null, h("span.clip", null, lane.kind === "group" ? name : caption)),
    calls.map(toolBar),
    run.status !== "succeeded" && run.status !== "running" && mark(run.status),
  );
}

/** Each lane is one tab stop, and the arrow keys move among the runs. */
function moveFocus(event) {
  const bar = event.target;
  if (!bar.matches(".bar") || event.altKey || event.metaKey) return;
  const tracks = [...event.currentTarget.querySelectorAll(".track:has(.bar)")];
  const barsOf = (step) => [
    ...(tracks[tracks.indexOf(bar.parentElement) + step]?.querySelectorAll(".bar") ?? []),
  ];
  const distance = (other) => Math.abs(other.offsetLeft - bar.offsetLeft);
  const nearest = (step) => barsOf(step).sort((one, other) => distance(one) - distance(other))[0];
  const own = barsOf(0);
  const move = {
    ArrowLeft: () => own[own.indexOf(bar) - 1],
    ArrowRight: () => own[own.indexOf(bar) + 1],
    Home: () => own[0],
    End: () => own.at(-1),
    ArrowUp: () => nearest(-1),
    ArrowDown: () => nearest(1),
  }[event.key];
  if (!move) return;
  event.preventDefault();
  move()?.focus();
}
