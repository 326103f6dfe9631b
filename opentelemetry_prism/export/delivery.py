"""A process's journal and senders, through forks, flushes and exit."""

import os
import sys
import time
from contextlib import suppress

from opentelemetry_prism import late_imports
from opentelemetry_prism.export.batch_sender import BatchSender
from opentelemetry_prism.export.destinations import Destination
from opentelemetry_prism.export.endpoint import Signal, export_was_asked_for
from opentelemetry_prism.export.sender import Sender
from opentelemetry_prism.forks import note_use
from opentelemetry_prism.guard import warn
from opentelemetry_prism.journal import descriptors
from opentelemetry_prism.journal.appender import Entry
from opentelemetry_prism.journal.backlog import Backlog, backlog_of
from opentelemetry_prism.journal.drop_counts import DropCounts
from opentelemetry_prism.journal.format import Kind
from opentelemetry_prism.journal.retention import Limits
from opentelemetry_prism.journal.slots import MemorySlot
from opentelemetry_prism.journal.writer import Writer
from opentelemetry_prism.settings import Settings

MAX_EXIT_SECONDS = 30.0
# Waiting is by polling, which works alike from a thread, a greenlet and a signal handler.
_POLL_SECONDS = 0.002


class _Process:
    """What a forked child must not inherit."""

    def __init__(self, config: Settings, destinations: tuple[Destination, ...], *, local: bool) -> None:
        self.pid = os.getpid()
        self.drop_counts = DropCounts(config.directory)
        self.drops_reported = 0
        limits = Limits(config.journal_max_bytes, config.retention)
        addresses = [item.address for item in destinations]
        self.writer = Writer(config.directory, addresses, limits, self.drop_counts, local=local)
        self.senders = [
            Sender(
                BatchSender(destination, config.max_batch_spans, self.drop_counts),
                self.writer,
                self.drop_counts,
                config.directory,
                config.schedule_delay,
            )
            for destination in destinations
        ]


class Delivery:
    """Use `Delivery.shared`, so that a span which reaches us by two routes is stored once."""

    _shared: dict[object, "Delivery"] = {}  # noqa: RUF012 - one for the process

    def __init__(self, config: Settings, destinations: tuple[Destination, ...], *, local: bool) -> None:
        late_imports.prepare()
        self.config = config
        self.destinations = destinations
        self._local = local
        self._users = 0
        self._exit: tuple[float, list[int]] | None = None
        self._announced = local or bool(destinations) or export_was_asked_for(Signal.TRACES)
        self._processes: dict[int, _Process] = {}
        self.process()

    @classmethod
    def shared(
        cls, config: Settings, destinations: tuple[Destination, ...], *, local: bool = False
    ) -> "Delivery":
        """Each call is to be matched by one `close`. A `local` one has no destination, now or later."""
        key = (config.directory, destinations, local)
        if key not in cls._shared or cls._shared[key]._exit:
            cls._shared[key] = cls(config, destinations, local=local)
        cls._shared[key]._users += 1
        return cls._shared[key]

    def process(self) -> _Process:
        """Goes by the process id and not by a fork hook, since uWSGI forks from C."""
        if process := self._processes.get(os.getpid()):
            return process
        descriptors.close_inherited()
        forked = bool(self._processes)
        new = _Process(self.config, self.destinations, local=self._local)
        process = self._processes.setdefault(new.pid, new)
        if process is new:
            self._processes = {new.pid: new}
            for sender in new.senders:
                sender.stop() if self._exit else sender.start(from_a_span=forked)
            note_use()
        return process

    def append(self, entry: Entry) -> None:
        """Works after `close` too: a span that ends late is left for the next process."""
        process = self._processes.get(os.getpid()) or self.process()
        process.writer.append(entry)
        if process.writer.spans_written % self.config.max_batch_spans == 0 and entry.kind is Kind.SPAN:
            self.wake()
        if not self._announced:
            self._announce()

    def wake(self) -> None:
        for sender in self.process().senders:
            sender.wake()

    def flush(self, timeout: float) -> bool:
        """True if all was acknowledged in time, and nothing was dropped since the last flush."""
        sent, process = self.send_until(time.monotonic() + timeout), self.process()
        reported, process.drops_reported = process.drops_reported, process.drop_counts.own.dropped.total()
        return sent and reported == process.drops_reported

    def send_until(self, deadline: float) -> bool:
        waiting = [(sender, sender.demand(deadline)) for sender in self.process().senders]
        while None in (outcomes := [sender.outcome(ticket, deadline) for sender, ticket in waiting]):
            if time.monotonic() >= deadline:
                break
            time.sleep(_POLL_SECONDS)
        return all(outcomes)

    def begin_exit(self, began: float | None = None) -> float:
        """Starts the last delivery without waiting for it. Returns when exit began."""
        if self._exit is None:
            now, process = began or time.monotonic(), self._processes.get(os.getpid())
            until = (now + MAX_EXIT_SECONDS, now + self.config.exit_timeout)
            self._exit = now, [sender.demand(*until) for sender in (process.senders if process else ())]
        return self._exit[0]

    def close(self) -> None:
        self._users -= 1
        if self._users > 0 and self._exit is None:
            self.flush(self.config.exit_timeout)
            return
        began = self.begin_exit()
        process = self._processes.get(os.getpid())
        if process is None or self._exit is None:  # A forked child that recorded nothing.
            return
        tickets, self._exit = self._exit[1], (began, [])
        try:
            for sender, ticket in zip(process.senders, tickets, strict=False):
                if not self._wait_at_exit(sender, ticket, began):
                    process.writer.check()
                    self._report_leftovers(process, sender)
        finally:
            for sender in process.senders:
                sender.stop()
            process.writer.check()
            process.writer.release()
            process.drop_counts.save()

    def backlog(self, sender: Sender) -> Backlog:
        """What this process and dead ones owe the sender's destination."""
        return backlog_of(
            [*self.process().writer.slots(), *sender.orphans()], sender.batch_sender.address.role
        )

    def _wait_at_exit(self, sender: Sender, ticket: int, began: float) -> bool:
        limit = began + max(MAX_EXIT_SECONDS, self.config.exit_timeout)
        while True:
            # Only this process's own spans may keep it past the timeout.
            progress = began if sender.has_sent_own(ticket) else sender.batch_sender.last_progress
            deadline = min(limit, max(began, progress) + self.config.exit_timeout)
            outcome = sender.outcome(ticket, deadline)
            if outcome is not None or time.monotonic() >= deadline:
                sender.stop()
                return bool(outcome)
            time.sleep(_POLL_SECONDS)

    def _report_leftovers(self, process: _Process, sender: Sender) -> None:
        role, name, _ = sender.batch_sender.address
        in_memory = [slot for slot in process.writer.slots() if isinstance(slot, MemorySlot)]
        if lost := backlog_of(in_memory, role).spans:
            warn(f"{lost} spans were not sent to {name} and are lost, because they were held in memory only.")
        if left := self.backlog(sender).spans - lost:
            warn(
                f"{left} spans are not yet sent to {name}. They are in the journal: the next run sends "
                "them, and so does `otel-prism flush`."
            )

    def _announce(self) -> None:
        self._announced = True
        if self.config.directory is None:
            message = "No OTLP endpoint is set and the journal is off, so spans are kept nowhere."
        else:
            message = "No OTLP endpoint is set, so spans stay on this host. See them with `otel-prism show`."
        if sys.stderr is not None:
            with suppress(OSError, ValueError):
                print(f"opentelemetry-prism: {message}", file=sys.stderr)
