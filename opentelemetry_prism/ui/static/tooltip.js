// One tooltip, for any element with a `tip`: a function that returns a title and then [name, value] rows.

import { h, render } from "./dom.js";

const GAP = 14;
const box = document.getElementById("tooltip");
let anchor = null;

export function refreshTooltip() {
  if (!anchor?.isConnected || !anchor.tip) return hide();
  const [title, ...rows] = anchor.tip();
  const known = rows.filter(([, value]) => value != null);
  render(
    box,
    h("strong", null, title),
    known.length > 0 &&
      h(
        "dl",
        null,
        known.map(([name, value]) => [h("dt", null, name), h("dd", null, value)]),
      ),
  );
}

function show(target, x, y) {
  while (target && !target.tip) target = target.parentElement;
  if (target !== anchor) {
    hide();
    anchor = target;
    anchor?.setAttribute("aria-describedby", box.id);
    refreshTooltip();
  }
  if (!anchor) return;
  box.hidden = false;
  const below = y + GAP + box.offsetHeight < innerHeight;
  box.style.left = `${Math.max(8, Math.min(x + GAP, innerWidth - box.offsetWidth - 8))}px`;
  box.style.top = `${Math.max(8, below ? y + GAP : y - GAP - box.offsetHeight)}px`;
}

function hide() {
  anchor?.removeAttribute("aria-describedby");
  anchor = null;
  box.hidden = true;
}

// Only real movement counts. A live bar slides from under a resting pointer, and its tooltip should stay.
document.addEventListener("pointermove", (event) => show(event.target, event.clientX, event.clientY));
document.documentElement.addEventListener("pointerleave", hide);
document.addEventListener("focusin", ({ target }) => {
  if (!target.matches(":focus-visible")) return;
  const { left, bottom } = target.getBoundingClientRect();
  show(target, left - GAP, bottom - GAP / 2);
});
document.addEventListener("keydown", (event) => event.key === "Escape" && hide());
document.addEventListener("click", ({ target }) => target.closest("button") && hide());
document.addEventListener("wheel", hide, { passive: true });
