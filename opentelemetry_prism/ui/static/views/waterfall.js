// A run's spans over time. Only the rows in view are drawn, so a run of any size scrolls alike.

import { amend } from "../address.js";
import { h, percent } from "../dom.js";
import { compact, counted, duration, joined, number, took } from "../format.js";
import { clipped, mark, quiet } from "../parts.js";
import { kindWord, search, spanName, spanTitle, sumsOf } from "./outline.js";
import { ROW_PX, RowWindow } from "./row-window.js";
import { axis, elapsedTicks, scale } from "./scale.js";
import { details, facts } from "./span-details.js";
import { stepsTable } from "./steps.js";

const DEEPEST_INDENT = 10;
const ZOOM_STEP = 4;
const LEAST_DRAG_PX = 8;
const SHORTEST_MS = 4;

/** What the reader has folded, zoomed and scrolled to, for one run. */
export class Waterfall {
  #window = new RowWindow();
  #folded = new Set();
  #zoom = null;
  #listed = null;
  #chosen = null;
  #outline;
  #redraw;
  #refresh;

  /** `named` is the sub-agent that the address names, and `recorded` the chosen span's attributes. */
  draw(outline, { reply, named, recorded }, { address, redraw, refresh }) {
    [this.#outline, this.#redraw, this.#refresh] = [outline, redraw, refresh];
    const chosen = outline.byId.get(address.span ?? named);
    if (chosen && chosen.id !== this.#chosen) this.#reveal(chosen);
    this.#chosen = chosen?.id ?? null;
    const { rows, found } = this.#rows(address.find ?? "");
    const time = scale(...(this.#zoom ?? [outline.from, outline.to]));
    const showsSteps = address.show === "steps";
    const part = !showsSteps && this.#window.slice(rows, this.#chosen);
    const count = found ? `${number(found.size)} of ` : "";
    const loading = !reply.whole && "loading…";
    return h(
      "section.card.waterfall.fits",
      { key: "waterfall", "aria-label": "Waterfall", "aria-busy": !reply.whole },
      h(
        "div.span-head",
        null,
        this.#tools(address, reply.whole),
        !showsSteps && this.#ruler(joined(count + counted(reply.span_count, "span"), loading), time),
      ),
      showsSteps
        ? reply.whole && stepsTable(outline, (changes) => this.#change({ show: null, ...changes }))
        : [
            h(
              "ol.spans",
              {
                style: {
                  height: `${rows.length * ROW_PX}px`,
                  "--row": `${ROW_PX}px`,
                  "padding-top": `${part.first * ROW_PX}px`,
                },
              },
              part.rows.map((span) => this.#row(span, time, found, address.span, reply.whole)),
            ),
            !rows.length && quiet("No span matches."),
            address.span &&
              reply.whole &&
              details(chosen, outline, reply.run, recorded, {
                zoom: () => this.#zoomTo(chosen.start, chosen.end),
                close: () => this.#change({ span: null }),
              }),
          ],
    );
  }

  drawn(page) {
    this.#window.settle(page);
  }

  /** Goes to the one of `spans` that follows the chosen span. */
  next(spans) {
    const span = spans[(spans.findIndex(({ id }) => id === this.#chosen) + 1) % spans.length];
    if (this.#zoom && (span.end < this.#zoom[0] || span.start > this.#zoom[1])) this.#zoom = null;
    this.#change({ span: span.id, find: null, show: null });
  }

  #change(changes) {
    amend(changes);
    if (changes.span) this.#chosen = null;
    this.#redraw();
    if (changes.span) this.#refresh();
  }

  #reveal(span) {
    for (let above = span.above; above; above = above.above)
      if (this.#folded.delete(above.id)) this.#listed = null;
    this.#window.goTo(span.id);
  }

  #fold(ids, folded) {
    for (const id of ids) folded ? this.#folded.add(id) : this.#folded.delete(id);
    this.#listed = null;
    this.#redraw();
  }

  #zoomTo(from, to) {
    const whole = this.#outline;
    const length = Math.max(SHORTEST_MS, to - from);
    const start = Math.max(whole.from, Math.min((from + to - length) / 2, whole.to - length));
    this.#zoom = length < whole.to - whole.from ? [start, start + length] : null;
    this.#redraw();
  }

  #zoomBy(factor) {
    const [from, to] = this.#zoom ?? [this.#outline.from, this.#outline.to];
    const chosen = this.#outline.byId.get(this.#chosen);
    const middle = chosen ? (chosen.start + chosen.end) / 2 : (from + to) / 2;
    this.#zoomTo(middle - ((to - from) * factor) / 2, middle + ((to - from) * factor) / 2);
  }

  /** A search shows its matches, whatever is folded. */
  #rows(text) {
    const outline = this.#outline;
    if (this.#listed?.outline === outline && this.#listed.text === text) return this.#listed;
    const { found, shown } = text.trim() ? search(outline, text) : {};
    const rows = [];
    for (let at = 0; at < outline.spans.length;) {
      const span = outline.spans[at];
      if (!shown || shown.has(span)) rows.push(span);
      at = !shown && this.#folded.has(span.id) ? span.until : at + 1;
    }
    return (this.#listed = { outline, text, rows, found });
  }

  #tools({ find = "", show }, whole) {
    const outline = this.#outline;
    const tab = (value, text) =>
      h(
        "button",
        {
          "aria-pressed": (show === "steps") === Boolean(value),
          onclick: () => this.#change({ show: value }),
        },
        text,
      );
    const jump = (text, spans, tip) => {
      const at = spans.findIndex(({ id }) => id === this.#chosen) + 1;
      const place =
        spans.length > 1 && h("small", null, ` ${at ? `${number(at)} of ` : ""}${number(spans.length)}`);
      return (
        whole &&
        spans.length > 0 &&
        h("button.button", { key: text, tip: () => [tip], onclick: () => this.next(spans) }, text, place)
      );
    };
    const foldAll = () =>
      this.#folded.size
        ? this.#fold([...this.#folded], false)
        : this.#fold(
            outline.spans.filter((span) => span.above && span.children.length).map(({ id }) => id),
            true,
          );
    const zoom = (name, text, onclick, off) =>
      h("button", { "aria-label": name, "aria-disabled": off, tip: () => [name], onclick }, text);
    return h(
      "div.span-tools",
      null,
      h("div.segments", null, tab(null, "Waterfall"), tab("steps", "Steps by time")),
      jump(
        "Slowest step",
        outline.slowest,
        "The span that took longest by its own time, without its children's",
      ),
      jump("Next error", outline.errors, "Each span in which an error began"),
      jump("Running now", outline.running, "The innermost spans that are still open"),
      jump("Lost in", outline.lost, "The innermost spans that were open when their process died"),
      show !== "steps" && [
        h("input", {
          key: "find",
          type: "search",
          "aria-label": "Find a span",
          placeholder: "Find a span",
          value: find,
          oninput: ({ target }) => this.#change({ find: target.value }),
        }),
        h("button.button", { key: "fold", onclick: foldAll }, this.#folded.size ? "Unfold all" : "Fold all"),
        h(
          "div.segments",
          { key: "zoom" },
          zoom("Zoom out", "−", () => this.#zoomBy(ZOOM_STEP), !this.#zoom),
          zoom("Zoom in", "+", () => this.#zoomBy(1 / ZOOM_STEP), false),
          zoom("Show the whole run", "Fit", () => this.#zoomTo(outline.from, outline.to), !this.#zoom),
        ),
      ],
    );
  }

  #ruler(count, { from, to }) {
    const ticks = elapsedTicks({ from, to }).map(({ at, text }) => ({
      at,
      text: this.#zoom ? `+${text}` : text,
    }));
    return h(
      "div.span-titles",
      null,
      h(
        "span",
        null,
        joined(count, this.#zoom && `${duration(to - from)} from ${from > 0 ? duration(from) : "the start"}`),
      ),
      h(
        "div.span-scale",
        { tip: () => ["Drag to zoom"], onpointerdown: (down) => this.#drag(down, from, to) },
        axis(ticks),
        h("i.dragged"),
      ),
      h("span.numeric.span-tokens", null, "Tokens"),
      h("span.numeric", null, "Took"),
    );
  }

  #drag(down, from, to) {
    const ruler = down.currentTarget;
    const [{ left, width }, { style }] = [ruler.getBoundingClientRect(), ruler.querySelector(".dragged")];
    const shares = (event) =>
      [down, event]
        .map(({ clientX }) => Math.min(1, Math.max(0, (clientX - left) / width)))
        .sort((a, b) => a - b);
    ruler.setPointerCapture(down.pointerId);
    ruler.onpointermove = (event) => {
      const [start, end] = shares(event);
      Object.assign(style, { left: percent(start), width: percent(end - start) });
    };
    ruler.onpointerup = (event) => {
      if (Math.abs(event.clientX - down.clientX) < LEAST_DRAG_PX) return;
      this.#zoomTo(...shares(event).map((share) => from + share * (to - from)));
    };
    ruler.onlostpointercapture = () => {
      ruler.onpointermove = ruler.onpointerup = null;
      style.width = "0";
    };
  }

  #row(span, time, found, opened, whole) {
    const [outline, folded, open] = [this.#outline, this.#folded.has(span.id), span.id === opened];
    const { usage, retries } = whole || !span.children.length ? sumsOf(span, outline) : {};
    const tokens =
      (usage?.input_tokens ?? usage?.output_tokens) != null
        ? (usage.input_tokens ?? 0) + (usage.output_tokens ?? 0)
        : null;
    const { attempt, verdict, iteration, iterations, failed_attempts } = span.details ?? {};
    const remark = joined(
      span.error?.split(".").at(-1) ?? (span.status !== "succeeded" && span.status),
      verdict,
      attempt && `attempt ${attempt}`,
      failed_attempts,
      iteration && `pass ${iteration + 1}`,
      iterations && counted(iterations, "iteration"),
      span.kind === "node" && retries > 0 && counted(retries, "retried call"),
      folded && !found && `${number(span.until - span.index - 1)} folded`,
    );
    const swatch = span.kind === "model" || span.kind === "tool" ? span.kind : "other";
    return h(
      "li",
      {
        key: span.id,
        class: found && !found.has(span) ? "above-match" : null,
        "data-status": span.status,
        "aria-current": span.id === this.#chosen || null,
        style: { "--depth": Math.min(span.depth, DEEPEST_INDENT) },
      },
      span.children.length > 0 &&
        !found &&
        h("button.span-fold", {
          "aria-label": folded ? "Unfold" : "Fold",
          "aria-expanded": !folded,
          onclick: () => this.#fold([span.id], !folded),
        }),
      h(
        "button.span",
        { "aria-pressed": open, onclick: () => this.#change({ span: open ? null : span.id }) },
        h(
          "span.span-name",
          null,
          kindWord(span) && [h("span.kind", null, kindWord(span)), " "],
          clipped(spanName(span)),
          span.status !== "succeeded" && mark(span.status),
          remark && h("small", null, clipped(remark)),
        ),
        h(
          "span.span-track",
          { tip: whole ? () => [spanTitle(span), ...facts(span, outline)] : null },
          span.end >= time.from &&
            span.start <= time.to &&
            h("i", { "data-swatch": swatch, style: time.place(span.start, span.end) }),
        ),
        h("span.numeric.span-tokens", null, compact(tokens)),
        h("span.numeric", null, took(span)),
      ),
    );
  }
}
