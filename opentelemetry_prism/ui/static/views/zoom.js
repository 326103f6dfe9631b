// Dragging across the swimlanes or their ruler narrows the range to what was dragged over.

import { go } from "../address.js";
import { percent } from "../dom.js";
import { SHORTEST_MS } from "../range.js";

const LEAST_PX = 8;

export function startZoom(down, { from, to }) {
  const brush = down.currentTarget.parentElement.querySelector(".brush");
  const { left, width } = brush.parentElement.getBoundingClientRect();
  if (down.button !== 0 || down.target.closest(".lane-name")) return;
  const shares = (event) =>
    [down.clientX, event.clientX]
      .map((x) => Math.min(1, Math.max(0, (x - left) / width)))
      .sort((a, b) => a - b);
  const drag = new AbortController();
  const listen = (type, handler) => addEventListener(type, handler, { signal: drag.signal });
  const finish = () => {
    drag.abort();
    brush.style.width = "0";
  };
  listen("pointermove", (event) => {
    const [start, end] = shares(event);
    Object.assign(brush.style, { left: percent(start), width: percent(end - start) });
  });
  listen("pointercancel", finish);
  listen("pointerup", (event) => {
    finish();
    if (Math.abs(event.clientX - down.clientX) < LEAST_PX) return;
    // A drag that began on a bar is no click on it.
    const click = new AbortController();
    addEventListener("click", (each) => each.preventDefault(), { capture: true, signal: click.signal });
    setTimeout(() => click.abort());
    const [start, end] = shares(event).map((share) => from + share * (to - from));
    const length = Math.max(SHORTEST_MS, end - start);
    go({ window_ms: Math.round(length), to: Math.round(Math.min(to, (start + end + length) / 2)) });
  });
}
