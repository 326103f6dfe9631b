// Which rows of a long list to draw, and how to keep the reader's place while the list changes.

export const ROW_PX = 30;
const SPARE_ROWS = 8;

export class RowWindow {
  #page = null;
  #rows = [];
  #place = null;

  /** The next draw brings this row into view. */
  goTo(id) {
    this.#place = { id, jump: true };
  }

  /** Call before drawing `rows`, which have an `id`. The place is the `chosen` row if that is in view. */
  slice(rows, chosen) {
    if (!this.#place?.jump) this.#place = this.#measure(chosen);
    const place = this.#place;
    const same = rows === this.#rows && place?.index != null;
    const index = same ? place.index : rows.findIndex(({ id }) => id === place?.id);
    this.#place = place && { ...place, next: index };
    this.#rows = rows;
    const reach = Math.ceil(innerHeight / ROW_PX) + SPARE_ROWS;
    const first = Math.max(0, index - reach);
    return { first, rows: rows.slice(first, Math.max(0, index) + reach) };
  }

  /** Call once the rows are on the page. */
  settle(page) {
    const [place, list] = [this.#place, page.querySelector(".spans")];
    [this.#page, this.#place] = [page, null];
    if (!place || !list) return;
    const top = () => list.getBoundingClientRect().top + Math.max(0, place.next) * ROW_PX;
    const [high, low] = this.#bounds();
    if (place.jump || place.next < 0) {
      if (top() < high || (place.jump && top() + ROW_PX > low)) this.#bringUp(top);
    } else if (place.holds && Math.abs(top() - place.top) >= 1) page.scrollTop += top() - place.top;
  }

  /** The head sticks to the top only once the page has scrolled, so the room is measured after that. */
  #bringUp(top) {
    this.#page.scrollTop += top() - this.#page.getBoundingClientRect().top;
    const [high, low] = this.#bounds();
    this.#page.scrollTop += top() - high - Math.max(0, Math.min(2 * ROW_PX, (low - high - ROW_PX) / 2));
  }

  /** The part of the screen in which rows can be seen. */
  #bounds() {
    const box = (name) => this.#page.querySelector(name)?.getBoundingClientRect();
    const { top, bottom } = this.#page.getBoundingClientRect();
    return [Math.max(top, box(".span-head").bottom), Math.min(bottom, box(".details")?.top ?? bottom)];
  }

  #measure(chosen) {
    const list = this.#page?.isConnected && this.#page.querySelector(".spans");
    if (!list || !this.#rows.length) return null;
    const [[high, low], { top }] = [this.#bounds(), list.getBoundingClientRect()];
    const [first, last] = [high, low].map((y) => Math.max(0, Math.floor((y - top) / ROW_PX)));
    const among = this.#rows.slice(first, last + 1).findIndex(({ id }) => id === chosen);
    const index = Math.min(first + Math.max(0, among), this.#rows.length - 1);
    return { id: this.#rows[index].id, index, top: top + index * ROW_PX, holds: index > 0 };
  }
}
