"""A query's rows as Parquet. It needs the `parquet` extra."""

import marshal
import tempfile
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from opentelemetry_prism.model.records import plain_attributes

_ROW_GROUP_BYTES = 16 << 20
_TYPES = {int: pa.int64(), float: pa.float64(), bytes: pa.binary()}
_EXACT_IN_FLOAT = 2**53


class _Column:
    def __init__(self) -> None:
        self._types: set[type] = set()
        self._fits_float = True

    def see(self, values: Sequence[Any]) -> None:
        self._types |= (types := set(map(type, values)) - {type(None)})
        if int in types:
            self._fits_float &= all(abs(value) <= _EXACT_IN_FLOAT for value in values if type(value) is int)

    def arrow_type(self) -> Any:
        """Text, if no other type holds every value."""
        if not self._types:
            return pa.null()
        if self._types == {int, float} and self._fits_float:
            return pa.float64()
        return _TYPES.get(next(iter(self._types)), pa.string()) if len(self._types) == 1 else pa.string()

    def array(self, values: Sequence[Any]) -> Any:
        if (kind := self.arrow_type()) == pa.string() and self._types != {str}:
            values = [None if value is None else str(plain_attributes(value)) for value in values]
        return pa.array(values, kind)


def write_parquet(names: list[str], batches: Iterable[list[Sequence[Any]]], out: BinaryIO) -> None:
    """In SQLite any row can change a column's type, so the rows wait in a file until all have been seen."""
    columns, sizes = [_Column() for _ in names], []
    with tempfile.TemporaryFile() as waiting:
        for batch in filter(None, batches):
            by_column = list(zip(*batch, strict=True))
            for column, values in zip(columns, by_column, strict=True):
                column.see(values)
            sizes.append(waiting.write(marshal.dumps(by_column)))
        waiting.seek(0)
        schema = pa.schema(zip(names, (column.arrow_type() for column in columns), strict=True))
        with pq.ParquetWriter(out, schema) as writer:
            group, held = [], 0
            for number, size in enumerate(sizes, 1):
                arrays = list(map(_Column.array, columns, marshal.loads(waiting.read(size))))
                group.append(pa.record_batch(arrays, schema=schema))
                if (held := held + size) > _ROW_GROUP_BYTES or number == len(sizes):
                    writer.write_table(pa.Table.from_batches(group))
                    group, held = [], 0
