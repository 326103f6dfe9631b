// Requests and replies between the swimlanes.

import { h, percent } from "../dom.js";
import { counted, duration, moment, shownName } from "../format.js";
import { lengthOf } from "./lanes.js";
import { BAR_PX } from "./stacking.js";

const KINDS = { run: "Run", delegation: "Delegation", message: "Message" };
const CLEAR_UP_TO = 20;
const SLOTS = 100;
const NEAR_SHARE = 0.002;

export function arrowLayer(window, lanes, { at, place, from }, isShown) {
  // A request that was sent before the window may still be open in it.
  const shown = [...window.waits, ...window.arrows].filter(isShown);
  const requests = new Map(shown.map((arrow) => [arrow.id, arrow]));
  const traces = new Map(
    [...lanes].map(([id, { bars }]) => [id, Map.groupBy(bars, ({ run }) => run.trace_id)]),
  );
  const firstOpen = new Map(window.waits.toReversed().map((arrow) => [arrow.recipient, arrow.id]));
  const taken = new Set();

  /** The middle of the run that took part, or else of the lane, and how far short of it a line stops. */
  function anchor(id, arrow, ms) {
    const lane = lanes.get(id);
    const distance = ({ run }) => Math.max(0, run.start_ms - ms, ms - (run.end_ms ?? Infinity));
    const touches = (bar) => distance(bar) <= window.window_ms * NEAR_SHARE;
    const bar = traces.get(id).get(arrow.trace_id)?.find(touches) ?? lane.bars.find(touches);
    return bar ? [lane.top + bar.top + BAR_PX / 2, BAR_PX / 2] : [lane.top + lane.height / 2, 0];
  }

  function line(arrow, kind, ms, source, target, tip) {
    if (ms == null || ms < from || source === target) return null;
    // Lines that would fall on each other are drawn once, or a busy team's would make a wall.
    const slot = `${kind} ${source} ${target} ${Math.floor(ms / (window.window_ms / SLOTS))}`;
    if (taken.has(slot)) return null;
    taken.add(slot);
    const [[start, startGap], [end, endGap]] = [anchor(source, arrow, ms), anchor(target, arrow, ms)];
    const down = end > start;
    const style = {
      left: percent(at(ms)),
      top: `${down ? start + startGap : end + endGap}px`,
      height: `${Math.abs(end - start) - startGap - endGap}px`,
    };
    return h("i.arrow", { key: `${arrow.id} ${kind}`, class: `${kind} ${down ? "down" : "up"}`, style, tip });
  }

  function draw(arrow) {
    const { id, sender, recipient, start_ms, end_ms } = arrow;
    if (!lanes.has(sender) || !lanes.has(recipient)) return null;
    const tip = () => arrowTip(arrow, lanes, window.to_ms);
    const open = end_ms == null && !arrow.working ? "open" : "";
    // Where no run shows the time between a request and its reply, a line does.
    const holder = lanes.get(arrow.kind === "run" ? sender : recipient);
    const top = holder.top + (holder.bars.length ? holder.height - 7 : holder.height / 2);
    const style = { ...place(start_ms, end_ms), top: `${top}px` };
    const waiter = `${shownName(lanes.get(sender).lane)} has waited ${duration(window.to_ms - start_ms)}`;
    const caption =
      open !== "" && id === firstOpen.get(recipient) && !holder.bars.length && h("span.clip", null, waiter);
    return [
      (open !== "" || holder.lane.kind !== "agent") &&
        h("i.wait", { key: id, class: open, style, tip }, caption),
      line(arrow, `request ${open}`, start_ms, sender, recipient, tip),
      line(arrow, "reply", arrow.status === "lost" ? null : end_ms, recipient, sender, tip),
    ];
  }

  const strength = Math.max(0.25, Math.min(1, Math.sqrt(CLEAR_UP_TO / requests.size)));
  return h("div.arrows", { style: { "--strength": strength } }, [...requests.values()].map(draw));
}

function arrowTip(arrow, lanes, now) {
  const name = (id) => shownName(lanes.get(id).lane);
  const open = arrow.end_ms == null;
  return [
    `${name(arrow.sender)} → ${name(arrow.recipient)}`,
    [KINDS[arrow.kind], moment(arrow.start_ms)],
    [open || arrow.status === "lost" ? "Unanswered for" : "Took", lengthOf(arrow, now)],
    ["Status", arrow.status],
    ["Request", counted(arrow.length, "character")],
    ["Reply", counted(arrow.reply_length, "character")],
  ];
}
