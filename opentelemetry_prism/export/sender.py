"""The thread that decides when one destination is sent to."""

import itertools
import math
import os
import queue
import random
import threading
import time
from contextlib import suppress
from pathlib import Path

from opentelemetry.instrumentation.utils import suppress_instrumentation

from opentelemetry_prism.export.adoption import adopt, orphans
from opentelemetry_prism.export.batch_sender import BatchSender
from opentelemetry_prism.export.retry_policy import ACCEPTED, Answer, ExportError, Verdict, backoff
from opentelemetry_prism.forks import let_end
from opentelemetry_prism.guard import Guard, notice, tell_listeners, warn
from opentelemetry_prism.journal.drop_counts import DropCounts
from opentelemetry_prism.journal.slots import DiskSlot, Slot
from opentelemetry_prism.journal.writer import Writer
from opentelemetry_prism.tracing import background

# Soon after start, but once the app has had the chance to let gevent patch the standard library.
_FIRST_ADOPTION = 0.5
_ADOPTION_INTERVAL = 5.0
_QUIET_AFTER_WARNING = 60.0
_INTERNAL_ERROR = Answer(Verdict.HOLD, "an internal error")
_GUARD = Guard("Export")


class Sender:
    """Callers never wait on a lock here, so signal handlers and greenlets can call any method."""

    def __init__(
        self,
        batch_sender: BatchSender,
        writer: Writer,
        drop_counts: DropCounts,
        directory: Path | None,
        delay: float,
    ) -> None:
        self.batch_sender = batch_sender
        self.failure: Answer | None = None
        self._writer, self._drop_counts, self._directory, self._delay = writer, drop_counts, directory, delay
        self._pid = os.getpid()
        self._thread: threading.Thread | None = None
        self._doorbell: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._woken = self._stopped = False
        self._random = random.Random()
        self._jitter = 0.0
        self._failures = 0
        self._warned_at = -math.inf
        self._last_attempt = time.monotonic()
        self._next_tick = self._last_attempt + delay
        self._next_adoption = self._last_attempt + _FIRST_ADOPTION
        self._hurried_until = 0.0
        self._adopt_until = math.inf
        # Each demand takes a ticket. A round serves the tickets that were taken before it began.
        self._tickets = itertools.count(1)
        self._demanded = self._attempted = self._finished = self._completed = self._own_sent = 0

    def start(self, *, from_a_span: bool = False) -> None:
        # Python 3.12 starts no thread while it exits. The spans then wait in the journal.
        if from_a_span:
            if not background.start(self._run):
                self._stopped = True
            return
        try:
            self._thread = threading.Thread(target=self._run, name="prism-export", daemon=True)
            self._thread.start()
        except RuntimeError:
            self._stopped = True

    def wake(self) -> None:
        if not self._woken:
            self._woken = True
            self._doorbell.put(None)

    def demand(self, hurried_until: float, adopt_until: float = math.inf) -> int:
        """Asks for everything to be sent now. Returns the ticket for `outcome`."""
        self._hurried_until = max(self._hurried_until, hurried_until)
        self._adopt_until = adopt_until
        self._demanded = ticket = next(self._tickets)
        self._doorbell.put(None)
        return ticket

    def outcome(self, ticket: int, deadline: float) -> bool | None:
        """True if all was acknowledged, False if waiting until `deadline` cannot help, and else None."""
        failure = self.failure
        if self._completed >= ticket:
            return True
        if self._stopped or self._finished >= ticket:
            return False
        if failure and self._last_attempt + failure.retry_after > deadline:
            return False
        return None

    def has_sent_own(self, ticket: int) -> bool:
        """True once only other processes' spans are left."""
        return self._own_sent >= ticket

    def orphans(self) -> list[DiskSlot]:
        """Our own slot looks like one from when the app closes its lock until the writer notices."""
        own = [slot.path for slot in self._writer.slots() if isinstance(slot, DiskSlot)]
        return [slot for slot in orphans(self._directory, self.batch_sender.address) if slot.path not in own]

    def stop(self) -> None:
        self._stopped = True
        self._doorbell.put(None)

    def _is_over(self) -> bool:
        # Under gevent this thread is a greenlet, and those live on in a forked child.
        return self._stopped or self._pid != os.getpid()

    def _run(self) -> None:
        with suppress_instrumentation():
            while self._wait():
                ticket, progress = self._demanded, self.batch_sender.last_progress
                answer: Answer | None = _INTERNAL_ERROR
                with _GUARD:
                    answer = self._round(demanded=ticket > self._finished)
                    self._drop_counts.save()
                if self.batch_sender.last_progress != progress:
                    self._failures = 0
                self._record(ticket, answer)
            with _GUARD:
                self.batch_sender.close()
        if self._thread and self._pid != os.getpid():
            let_end(self._thread)

    def _wait(self) -> bool:
        while not self._is_over():
            now = time.monotonic()
            if now >= (due := self._due(now)):
                return True
            with suppress(queue.Empty):
                self._doorbell.get(timeout=due - now)
        return False

    def _due(self, now: float) -> float:
        fresh_demand = self._demanded > self._attempted
        if self.failure is None:
            return now if fresh_demand or self._woken else min(self._next_tick, self._next_adoption)
        if fresh_demand:
            return self._last_attempt + self.failure.retry_after
        hurried = now < self._hurried_until and not self.failure.needs_a_person
        return self._last_attempt + backoff(self.failure, self._failures, self._jitter, hurried=hurried)

    def _round(self, *, demanded: bool) -> Answer | None:
        """Our own spans, then those of dead processes. None if it stopped before the end."""
        now = time.monotonic()
        answer: Answer | None = ACCEPTED
        if demanded or self._woken or self.failure or now >= self._next_tick:
            self._woken, self._next_tick = False, now + self._delay
            ticket = self._demanded
            answer = self._send_own()
            if answer is ACCEPTED:
                self._own_sent = ticket
        # A refusal may be due to one span of ours, and other spans getting through is how we learn that.
        refused = answer is not None and answer.verdict in (Verdict.REFUSED, Verdict.SERVER_ERROR)
        if (answer is ACCEPTED or refused) and (demanded or self.failure or now >= self._next_adoption):
            adopted = self._adopt()
            return answer if refused else adopted
        return answer

    def _send_own(self) -> Answer | None:
        """Goes round again if spans moved meanwhile between memory and disk, behind the reading."""
        drained: list[Slot] = []
        unreadable = None
        while True:
            self._writer.check()
            slots = self._writer.slots()
            if slots == drained:
                return unreadable or ACCEPTED
            for slot in slots:
                try:
                    answer = self.batch_sender.drain(slot, finished=False, stop=self._is_over)
                except OSError as error:  # The spans in memory still go.
                    unreadable = Answer(Verdict.RETRY, f"the journal cannot be read ({error.strerror})")
                    continue
                if answer is not ACCEPTED:
                    return answer
            drained = slots

    def _adopt(self) -> Answer | None:
        sent, demanded = self.batch_sender.last_progress, self._demanded
        asked = time.monotonic()

        def stop() -> bool:
            nonlocal asked
            now = time.monotonic()
            # A request that exit cuts off is sent twice, so none starts that would end too late.
            if self.batch_sender.last_progress > asked and now + 1.25 * (now - asked) >= self._adopt_until:
                self._adopt_until = now
            asked = now
            ours_are_waiting = self._woken or self._demanded != demanded or now >= self._next_tick
            had_a_turn = self.batch_sender.last_progress != sent
            return self._is_over() or now >= self._adopt_until or (ours_are_waiting and had_a_turn)

        answer = adopt(self.orphans(), self.batch_sender, stop)
        unfinished = answer is None and time.monotonic() < self._adopt_until
        self._next_adoption = time.monotonic() + (0 if unfinished else _ADOPTION_INTERVAL)
        return answer

    def _record(self, ticket: int, answer: Answer | None) -> None:
        self._last_attempt, self._attempted = time.monotonic(), ticket
        if answer is None or answer is ACCEPTED:
            self.failure, self._failures = None, 0
        else:
            self._jitter = self._random.random()
            self.failure, self._failures = answer, self._failures + 1
            self._tell(answer)
        if answer is ACCEPTED:
            self._completed = self._finished = ticket
        elif answer.needs_a_person if answer else self._last_attempt >= self._adopt_until:
            self._finished = ticket

    def _tell(self, failure: Answer) -> None:
        """One warning for an outage, and one for each cause that needs mending."""
        name = self.batch_sender.address.name
        message = f"Cannot deliver to {name}: {failure.cause}."
        tell_listeners(ExportError(message))
        message += f" Spans wait in {'the journal' if self._directory else 'memory'}, and will be sent."
        if failure.verdict is not Verdict.RETRY:
            notice(message)
        elif self._failures == 2 and self._last_attempt > self._warned_at + _QUIET_AFTER_WARNING:
            self._warned_at = self._last_attempt
            warn(message)
