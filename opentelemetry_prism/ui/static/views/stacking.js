// Where each lane and each run sits, from top to bottom, in pixels.

export const BAR_PX = 26;
const ROW_PX = 30;
const MARGIN_PX = 13;
const MOST_ROWS = 5;
// As shares of the range: the room that even the shortest bar takes, and the stretch that one count covers.
const LEAST_SHARE = 0.006;
const COUNT_SHARE = 0.1;

export const hasFailed = ({ status }) => status === "failed" || status === "lost";
const urgency = (run) => (hasFailed(run) ? 2 : run.status === "succeeded" ? 0 : 1);

/**
 * Maps each lane's id to { lane, top, height, bars, counts }. A bar is { run, top }, measured from its lane's
 * top. Runs that find no free row are in a count, { runs, at, top }. The chosen lane has rows for all.
 */
export function stackLanes(lanes, window, chosen, { at }) {
  const byStart = (one, other) => one.start_ms - other.start_ms;
  const runs = window.runs.toSorted((one, other) => urgency(other) - urgency(one) || byStart(one, other));
  const [own, rooms] = [Map.groupBy(runs, (run) => run.lane), Map.groupBy(runs, (run) => run.group)];
  const stacked = new Map();
  let top = 0;
  for (const lane of lanes) {
    const [rows, bars, rest] = [[], [], []];
    for (const run of own.get(lane.id) ?? rooms.get(lane.id) ?? []) {
      const start = at(run.start_ms);
      const end = Math.max(at(run.end_ms ?? Infinity), start + LEAST_SHARE);
      let row = rows.findIndex((taken) => taken.every(([from, to]) => to <= start || from >= end));
      if (row < 0 && (rows.length < MOST_ROWS || lane.id === chosen)) row = rows.push([]) - 1;
      if (row < 0) rest.push(run);
      else {
        rows[row].push([start, end]);
        bars.push({ run, top: MARGIN_PX + row * ROW_PX });
      }
    }
    const stretch = (run) => Math.floor(Math.min(at(run.start_ms), 0.999) / COUNT_SHARE) * COUNT_SHARE;
    const below = MARGIN_PX + rows.length * ROW_PX;
    const counts = [...Map.groupBy(rest, stretch)].map(([from, runs]) => ({
      runs,
      at: Math.min(at(runs[0].start_ms), from + COUNT_SHARE / 3),
      top: below,
    }));
    const height = 2 * MARGIN_PX + BAR_PX + Math.max(0, rows.length - (rest.length ? 0 : 1)) * ROW_PX;
    bars.sort((one, other) => byStart(one.run, other.run));
    stacked.set(lane.id, { lane, top, height, bars, counts });
    top += height;
  }
  return stacked;
}
