"""Where a stream's work lies in time, and whether its length is known."""

import time
from typing import NamedTuple

from opentelemetry_prism.agent_clis.runs import StreamRun
from opentelemetry_prism.agent_clis.work import Ending, Moment, Work

_UNPLACED = 2**63


class Interval(NamedTuple):
    """Unless it is `timed`, it only places a span."""

    start: int
    end: int
    timed: bool


class Times:
    def __init__(self, run: StreamRun) -> None:
        self._run = run
        self._origin: int | None = None
        self._earliest = _UNPLACED
        self._missed_work = False

    @property
    def live(self) -> bool:
        """The frames come out of a pipe as the agent works."""
        arrival = self._run.reader.now.arrival
        return arrival is not None and arrival.pauses > 0 and not self._run.replayed

    def anchor(self, earlier_start: int | None) -> None:
        """A stream with no clock ends now, unless an earlier import has placed a shorter copy."""
        self._origin = self._origin or earlier_start or time.time_ns() - self._run.reader.now.offset

    def of_work(self, work: Work) -> Interval:
        start, end = work.start, work.end
        seen = start or end or self._run.reader.now
        self._missed_work |= seen.arrival is not None and not seen.arrival.exact
        interval = self._reported(end, work.duration) or self._measured(start, end)
        if interval is None:
            interval = Interval(self._place(seen), self._place(seen), timed=False)
        self._earliest = min(self._earliest, interval.start)
        return interval

    def of_run(self, ending: Ending | None) -> Interval:
        """With no `ending`, as far as it has come."""
        first, last = self._run.first, ending.at if ending else self._run.reader.now
        start = min(self._place(first), self._earliest)
        if ending and ending.duration:
            if not first.stamp:
                start = min(self._place(last) - ending.duration, self._earliest)
            return Interval(start, start + ending.duration, timed=True)
        # Opening frames may be printed while this process starts. Earlier work means that it came late.
        if first.arrival and not self._missed_work:
            first = first._replace(arrival=first.arrival._replace(exact=True))
        if ending and (measured := self._measured(first, last)):
            return measured
        has_clock = self.live or self._run.last_stamp is not None
        return Interval(start, max(self._place(last), start) if has_clock else start, timed=False)

    def _reported(self, end: Moment | None, duration: int | None) -> Interval | None:
        if end is None or duration is None:
            return None
        return Interval(self._place(end) - duration, self._place(end), timed=True)

    def _measured(self, start: Moment | None, end: Moment | None) -> Interval | None:
        if start is None or end is None:
            return None
        if start.stamp and end.stamp:
            return Interval(start.stamp, end.stamp, timed=True) if end.stamp > start.stamp else None
        began, ended = start.arrival, end.arrival
        if self.live and began and ended and began.exact and ended.exact and ended.pauses > began.pauses:
            return Interval(began.at, max(ended.at, began.at), timed=True)
        return None

    def _place(self, moment: Moment) -> int:
        if moment.stamp:
            return moment.stamp
        if self.live and moment.arrival:
            return moment.arrival.at
        return (moment.origin or self._run.first_origin or self._origin or 0) + moment.offset
