"""Delivering one slot to one destination: splitting, and finding the span that a backend refuses."""

import time
from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

from opentelemetry_prism.export.destinations import Destination
from opentelemetry_prism.export.pending import MAX_BATCH_BYTES, Item, PendingSpans
from opentelemetry_prism.export.request import build_request
from opentelemetry_prism.export.retry_policy import ACCEPTED, Answer, Verdict
from opentelemetry_prism.guard import notice
from opentelemetry_prism.journal.drop_counts import Drop, DropCounts
from opentelemetry_prism.journal.reader import Sources
from opentelemetry_prism.journal.recent import RecentIds
from opentelemetry_prism.journal.slots import DiskSlot, Slot
from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.privacy.masking import mask

_REMEMBERED_IDS = 16384
_MAX_REMEMBERED_REFUSALS = 1024
# A 413 for a span smaller than this says more about the backend than about the span.
_PLAUSIBLY_TOO_LARGE = 16 << 10
# A size limit can pass, so larger requests are tried again after this many were accepted.
_ACCEPTANCES_BEFORE_GROWTH = 256


class _Patience(NamedTuple):
    rounds_before_search: int
    tries_before_drop: int
    drops_in_a_row: int


# A 500 usually passes, so it takes far more to blame the data for it than for a 400.
_REFUSALS = {
    Verdict.REFUSED: _Patience(1, 2, 32),
    Verdict.TOO_LARGE: _Patience(1, 1, 32),
    Verdict.SERVER_ERROR: _Patience(3, 24, 8),
}


class BatchSender:
    """A span is dropped only if the backend refused it, accepted another, and then refused it alone."""

    def __init__(self, destination: Destination, max_spans: int, drop_counts: DropCounts) -> None:
        self.address = destination.address
        self.sent = 0
        self.last_progress = 0.0
        self._transport = destination.open()
        self._max_spans = max_spans
        self._max_bytes = MAX_BATCH_BYTES
        self._drop_counts = drop_counts
        self._sources = Sources()
        self._delivered = RecentIds(_REMEMBERED_IDS)
        self._acceptances = 0
        self._accepted_at = 0
        # For the first span of each refused batch: its rounds so far, and the acceptances at the last one.
        self._refusals: dict[bytes, tuple[int, int]] = {}

    def drain(self, slot: Slot, *, finished: bool, stop: Callable[[], bool]) -> Answer | None:
        """ACCEPTED once the slot has nothing unsent, the answer that stopped it, or None if `stop` did."""
        pending = PendingSpans(slot, self.address.role, self._sources, self._delivered, finished=finished)
        try:
            while pending.batch or pending.fill(self._max_spans):
                if stop():
                    return None
                answer = self._deliver(pending, stop)
                if answer.verdict is not Verdict.ACCEPTED:
                    self._max_bytes = MAX_BATCH_BYTES if answer.needs_a_person else self._max_bytes
                    pending.note_error(answer.cause)
                    return answer
            return ACCEPTED
        finally:
            # With two destinations, the first of them counts the damage.
            if (
                not isinstance(slot, DiskSlot)
                or next(iter(slot.keys), self.address.role) is self.address.role
            ):
                self._drop_counts.drop(Drop.DAMAGED, pending.damaged_passed)

    def close(self) -> None:
        self._transport.close()

    def _deliver(self, pending: PendingSpans, stop: Callable[[], bool]) -> Answer:
        """ACCEPTED stands for any progress."""
        items = pending.take(self._max_bytes)
        answer = self._send(pending, items)
        if len(self._refusals) > _MAX_REMEMBERED_REFUSALS:
            self._refusals.clear()
        if answer.verdict is Verdict.TOO_LARGE:
            size = sum(len(item.payload) for item in items)
            if len(items) > 1:
                self._max_bytes = size // 2
                for item in items:
                    if len(item.payload) >= _PLAUSIBLY_TOO_LARGE:
                        self._refusals.setdefault(item.id, (0, self._acceptances))
                return ACCEPTED
            if size < _PLAUSIBLY_TOO_LARGE:
                self._max_bytes = MAX_BATCH_BYTES
        if answer.verdict not in _REFUSALS or answer.retry_after:
            return answer
        evidence = self._seek_acceptance(pending, items, answer)
        return self._bisect(pending, items, stop) if evidence.verdict is Verdict.ACCEPTED else evidence

    def _seek_acceptance(self, pending: PendingSpans, items: list[Item], refusal: Answer) -> Answer:
        """ACCEPTED if the backend has taken other spans since it refused these."""
        rounds, acceptances = self._refusals.get(items[0].id, (0, self._acceptances))
        self._refusals[items[0].id] = (rounds + 1, self._acceptances)
        # The refusal that a dead process met counts, or short-lived programs would never get past it.
        if pending.finished and pending.failed_before(refusal.cause, self._accepted_at):
            return ACCEPTED
        if rounds + 1 < _REFUSALS[refusal.verdict].rounds_before_search:
            return refusal
        if acceptances != self._acceptances:
            return ACCEPTED
        return self._send_witnesses(pending, items) or refusal

    def _send_witnesses(self, pending: PendingSpans, suspects: list[Item]) -> Answer | None:
        """The answer to the first that is not refused, else to the last. None if there is no other span."""
        answer = None
        for witness in pending.witnesses():
            if [witness] != suspects:
                answer = self._send(pending, [witness])
                if answer.verdict not in _REFUSALS or answer.retry_after:
                    break
        return answer

    def _bisect(self, pending: PendingSpans, items: list[Item], stop: Callable[[], bool]) -> Answer:
        parts = [items]
        tries: list[Verdict] = []
        drops_in_a_row = 0
        while parts and not stop():
            if not (part := [item for item in parts.pop() if item.id in pending.batch]):
                continue
            answer = self._send(pending, part)
            if answer.verdict is Verdict.ACCEPTED:
                if tries:  # It refused this very span a moment ago, so its refusals prove nothing.
                    break
                drops_in_a_row = 0
                continue
            if answer.verdict not in _REFUSALS or answer.retry_after:
                return answer
            if len(part) > 1:
                parts += (part[len(part) // 2 :], part[: len(part) // 2])
                continue
            patience = _REFUSALS[answer.verdict]
            tries.append(answer.verdict)
            if tries.count(answer.verdict) < patience.tries_before_drop:
                parts.append(part)
                continue
            # An outage may have begun during the search.
            control = self._send_witnesses(pending, part) if answer.verdict is Verdict.SERVER_ERROR else None
            if control and control.verdict is not Verdict.ACCEPTED:
                return control
            self._drop(pending, part[0], answer)
            tries, drops_in_a_row = [], drops_in_a_row + 1
            if drops_in_a_row >= patience.drops_in_a_row:
                break
        return ACCEPTED

    def _send(self, pending: PendingSpans, items: list[Item]) -> Answer:
        answer = self._transport.send(build_request(map(attrgetter("source", "payload"), items)), len(items))
        if answer.verdict is Verdict.ACCEPTED:
            pending.finish(items, accepted=True)
            rejected = min(answer.rejected, len(items))
            self._drop_counts.drop(Drop.PARTIAL_SUCCESS, rejected)
            self.sent += len(items) - rejected
            self._acceptances += 1
            self._accepted_at = time.time_ns() // 1_000_000
            if self._acceptances % _ACCEPTANCES_BEFORE_GROWTH == 0:
                self._max_bytes = min(MAX_BATCH_BYTES, self._max_bytes * 2)
            self.last_progress = time.monotonic()
            if rejected or answer.cause:
                notice_partial_success(self.address.name, replace(answer, rejected=rejected), "spans")
        return answer

    def _drop(self, pending: PendingSpans, item: Item, answer: Answer) -> None:
        pending.finish([item], accepted=False)
        pending.note_error(f"one span was dropped after {answer.cause}")
        self._drop_counts.drop(Drop.TOO_LARGE if answer.verdict is Verdict.TOO_LARGE else Drop.REFUSED)


def notice_partial_success(name: str, answer: Answer, items: str) -> None:
    outcome = f"rejected {answer.rejected} {items} of a request" if answer.rejected else "sent a warning"
    notice(
        f"{name} {outcome}: {clean_label(mask(answer.cause), 300) or 'no reason given'}",
        key=("partial success", name, bool(answer.rejected)),
    )
