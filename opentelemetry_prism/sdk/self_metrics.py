"""Metrics about delivery itself: what was sent, what was dropped and what waits."""

import time
import weakref
from collections.abc import Callable, Iterator

from opentelemetry import metrics
from opentelemetry.metrics import CallbackOptions, Observation

from opentelemetry_prism import conventions as names
from opentelemetry_prism.export.delivery import Delivery
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.journal.backlog import Backlog
from opentelemetry_prism.journal.drop_counts import Drop
from opentelemetry_prism.version import __version__

_Labels = dict[str, str]
_Reading = Callable[[Delivery], Iterator[tuple[float, _Labels]]]

_BY_THE_BACKEND = (Drop.REFUSED, Drop.PARTIAL_SUCCESS)
_BACKLOG_FRESH_SECONDS = 0.5
_GUARD = Guard("Reading the delivery metrics")

_deliveries: "weakref.WeakKeyDictionary[Delivery, tuple[float, dict[str, Backlog]]]" = (
    weakref.WeakKeyDictionary()
)
_meter: metrics.Meter | None = None


def observe(delivery: Delivery) -> None:
    """Reports through the global meter provider, whenever that is set."""
    global _meter
    _deliveries.setdefault(delivery, (0, {}))
    if _meter is not None:
        return
    _meter = meter = metrics.get_meter(names.SCOPE_NAME, __version__)
    meter.create_observable_counter(names.SPANS_PROCESSED, [_callback(_processed)], "{span}")
    meter.create_observable_counter(names.SPANS_EXPORTED, [_callback(_exported)], "{span}")
    meter.create_observable_counter(names.VALUES_REPAIRED, [_callback(_repaired)], "{value}")
    meter.create_observable_up_down_counter(names.BACKLOG_SPANS, [_backlog(lambda it: it.spans)], "{span}")
    meter.create_observable_gauge(names.BACKLOG_SIZE, [_backlog(lambda it: it.bytes)], "By")
    meter.create_observable_gauge(names.BACKLOG_AGE, [_backlog(_age)], "s")


def _callback(read: _Reading) -> Callable[[CallbackOptions], list[Observation]]:
    def observations(options: CallbackOptions) -> list[Observation]:
        found = []
        with _GUARD:
            for number, delivery in enumerate(list(_deliveries)):
                process = delivery.process()
                # A process that has done nothing sends no metrics, and so opens no connection.
                if process.writer.spans_written or any(
                    sender.batch_sender.sent for sender in process.senders
                ):
                    component = {names.COMPONENT_TYPE: "prism", names.COMPONENT_NAME: f"prism/{number}"}
                    found += [Observation(value, component | labels) for value, labels in read(delivery)]
        return found

    return observations


def _processed(delivery: Delivery) -> Iterator[tuple[float, _Labels]]:
    process = delivery.process()
    yield process.writer.spans_written, {}
    for reason, spans in process.drop_counts.own.dropped.copy().items():
        if reason not in _BY_THE_BACKEND:
            yield spans, {names.ERROR_TYPE: str(reason)}


def _exported(delivery: Delivery) -> Iterator[tuple[float, _Labels]]:
    process = delivery.process()
    for sender in process.senders:
        yield sender.batch_sender.sent, {names.DESTINATION: sender.batch_sender.address.role.value}
    for reason in _BY_THE_BACKEND:
        if spans := process.drop_counts.own.dropped[reason]:
            yield spans, {names.DESTINATION: "otlp", names.ERROR_TYPE: reason.value}


def _repaired(delivery: Delivery) -> Iterator[tuple[float, _Labels]]:
    for reason, values in delivery.process().drop_counts.own.repaired.copy().items():
        yield values, {names.ERROR_TYPE: reason}


def _backlog(measure: Callable[[Backlog], float]) -> Callable[[CallbackOptions], list[Observation]]:
    def read(delivery: Delivery) -> Iterator[tuple[float, _Labels]]:
        # Three instruments share one reading of the journal.
        read_at, backlogs = _deliveries[delivery]
        if time.monotonic() > read_at + _BACKLOG_FRESH_SECONDS:
            senders = delivery.process().senders
            backlogs = {
                sender.batch_sender.address.role.value: delivery.backlog(sender) for sender in senders
            }
            _deliveries[delivery] = time.monotonic(), backlogs
        for role, backlog in backlogs.items():
            yield measure(backlog), {names.DESTINATION: role}

    return _callback(read)


def _age(backlog: Backlog) -> float:
    return 0 if backlog.oldest is None else max(0, time.time() - backlog.oldest / 1000)
