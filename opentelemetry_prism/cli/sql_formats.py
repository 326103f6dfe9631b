"""A query's rows as a table, CSV, JSON or Parquet. Each holds one batch in memory at a time."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from opentelemetry_prism.cli.terminal import plain
from opentelemetry_prism.model.records import VERSION, plain_attributes

Batch = list[Sequence[Any]]

_BATCH_ROWS, _BATCH_CHARACTERS = 2000, 4 << 20
_MAX_PADDED = 60
_CONTROLS = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]|\r(?!\n)")
# Some spreadsheets skip leading space, and take the full-width signs too.
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20]")


class Result(NamedTuple):
    """There is always a first batch, which may be empty."""

    columns: list[str]
    first: Batch
    rest: Iterator[Batch]

    @classmethod
    def of(cls, columns: list[str], rows: Iterable[Sequence[Any]]) -> "Result":
        """Reads the first batch at once, so that most queries fail before anything is written."""
        batches = _batches(rows)
        return cls(_distinct(columns), next(batches, []), batches)

    @property
    def batches(self) -> Iterator[Batch]:
        return chain([self.first], self.rest)


def _batches(rows: Iterable[Sequence[Any]]) -> Iterator[Batch]:
    batch: Batch = []
    size = 0
    for row in rows:
        batch.append(row)
        size += sum([len(value) for value in row if type(value) in (str, bytes)])
        if len(batch) == _BATCH_ROWS or size > _BATCH_CHARACTERS:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _distinct(columns: list[str]) -> list[str]:
    """A second `name` becomes `name_2`, unless the query has a column of that name."""
    names: list[str] = []
    for column in columns:
        name, number = column, 1
        while name in names or (number > 1 and name in columns):
            name = f"{column}_{(number := number + 1)}"
        names.append(name)
    return names


def _write_table(result: Result, out: BinaryIO) -> None:
    """The first batch sets the widths. A longer value is not cut, and moves the rest of its line."""
    from rich.cells import cell_len

    columns = [[row[at] for row in result.first] for at in range(len(result.columns))]
    numeric = [
        {type(value) for value in column} - {type(None)} in ({int}, {float}, {int, float})
        for column in columns
    ]
    widths = [
        min(max(cell_len(_shown(value)) for value in (name, *column)), _MAX_PADDED)
        for name, column in zip(result.columns, columns, strict=True)
    ]

    def line(row: Sequence[Any]) -> str:
        cells = []
        for text, width, right in zip(map(_shown, row), widths, numeric, strict=True):
            padding = " " * (width - (len(text) if text.isascii() else cell_len(text)))
            cells.append(padding + text if right else text + padding)
        return "  ".join(cells).rstrip() + "\n"

    out.write((line(result.columns) + "(no rows)\n" * (not result.first)).encode())
    for batch in result.batches:
        out.write("".join(map(line, batch)).encode())


def _shown(value: object) -> str:
    if isinstance(value, float) and 1e-12 <= abs(value) < 1e15:
        # Without an exponent, and without the last digits, where a sum has only rounding errors.
        return f"{Decimal(f'{value:.{12 if abs(value) < 1e6 else 16}g}'):f}"
    return "" if value is None else plain(plain_attributes(value))


def _write_csv(result: Result, out: BinaryIO) -> None:
    heading: Batch = [result.columns]
    for batch in chain([heading], result.batches):
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(_csv_cell, row) for row in batch)
        out.write(text.getvalue().encode())


def _csv_cell(value: object) -> object:
    if not isinstance(text := value if type(value) is str else plain_attributes(value), str):
        return text
    return "'" * bool(_FORMULA.match(text)) + _CONTROLS.sub("?", text)


def _write_json(result: Result, out: BinaryIO) -> None:
    out.write(f'{{"version": {VERSION}, "columns": {json.dumps(result.columns)}, "rows": ['.encode())
    for number, batch in enumerate(result.batches):
        rows = (dict(zip(result.columns, map(plain_attributes, row), strict=True)) for row in batch)
        out.write(("," * bool(number) + ",".join(f"\n{json.dumps(row)}" for row in rows)).encode())
    out.write(b"]}\n")


def _write_parquet(result: Result, out: BinaryIO) -> None:
    from opentelemetry_prism.cli.sql_parquet import write_parquet

    write_parquet(result.columns, result.batches, out)


WRITERS: dict[str, Callable[[Result, BinaryIO], None]] = {
    "table": _write_table,
    "csv": _write_csv,
    "json": _write_json,
    "parquet": _write_parquet,
}
