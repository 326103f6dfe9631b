"""Our own measurements, added to their series directly.

For each measurement the SDK cleans, filters, sorts and hashes the labels, to find the series. Ours come in a
few known sets, so the series that the SDK made for a set is looked up once.
"""

import time
from typing import Any, NamedTuple

from opentelemetry.context import Context
from opentelemetry.sdk.metrics import Histogram, TraceBasedExemplarFilter

from opentelemetry_prism.sdk.compat import shortcuts
from opentelemetry_prism.tracing import metrics
from opentelemetry_prism.tracing.contexts import SPAN


class _Measurement(NamedTuple):
    value: float
    time_unix_nano: int
    attributes: metrics.Labels
    context: Context


class LeanPoint(metrics.Point):
    _storages: object = None
    # None if a series cannot be held on to.
    _series: list[Any] | None = None

    def record(self, amount: float, context: Context) -> None:
        """`amount` is finite and not negative."""
        instrument: Any = self.instrument
        if self._series and instrument._measurement_consumer._reader_storages is self._storages:
            if instrument._is_enabled():
                span: Any = context.get(SPAN)
                sampled = span is not None and span.get_span_context()[3] & 1
                measurement = tuple.__new__(_Measurement, (amount, time.time_ns(), self.labels, context))
                for series in self._series:
                    series.aggregate(measurement, sampled)
            return
        super().record(amount, context)
        if shortcuts.FIT and isinstance(instrument, Histogram):
            self._find_series(instrument)

    def _find_series(self, instrument: Any) -> None:
        """A reader that is added or removed replaces the table of storages."""
        consumer = instrument._measurement_consumer
        storages = consumer._reader_storages
        if storages is self._storages:
            return
        tables = (storage._instrument_view_instrument_matches for storage in storages.values())
        streams = [stream for table in tables for stream in table.get(instrument, [None])]
        found = [_series_of(stream, self.labels) for stream in streams]
        usual = type(consumer._sdk_config.exemplar_filter) is TraceBasedExemplarFilter
        self._series = found if usual and None not in found else None
        self._storages = storages


def _series_of(stream: Any, labels: metrics.Labels) -> Any:
    """None if a view changed the labels, or a delta reader discards the series at each collection."""
    if stream is None or getattr(stream, "_reset_on_collect", False):
        return None
    return next(
        (each for each in list(stream._attributes_aggregation.values()) if each._attributes == labels), None
    )
