"""Rows of names and figures, fitted to a width. A figure is never cut or folded, as rich's tables would."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rich.text import Text

# Cells are two spaces apart, unless that leaves a column of names less than this.
_FAIR_WIDTH = 16
LEAST_WIDTH = 8


class Row(NamedTuple):
    """`note` goes on a line below."""

    cells: Sequence[Text]
    note: Text | None = None


def lay_out(rows: Sequence[Row], width: int, *, left: int, narrowing: Sequence[int]) -> Iterator[Text]:
    """The first `left` columns are set left. Those in `narrowing` give way.

    After a cell that is too long for its column, the row goes on in the next line.
    """
    needed = [
        max(cell.cell_len for cell in column) for column in zip(*(row.cells for row in rows), strict=True)
    ]
    for gap, least in ((2, _FAIR_WIDTH), (1, LEAST_WIDTH)):
        sizes = list(needed)
        while (too_wide := sum(sizes) + gap * (len(sizes) - 1) > width) and (
            sizes[widest := max(narrowing, key=sizes.__getitem__)] > least
        ):
            sizes[widest] -= 1
        if not too_wide:
            break
    for row in rows:
        line, start = Text(), 0
        for at, (cell, size) in enumerate(zip(row.cells, sizes, strict=True)):
            if cell and at and line.cell_len >= start:
                yield line
                line = Text()
            if cell:
                line.append(" " * (start - line.cell_len + (size - cell.cell_len) * (at >= left)))
                line.append_text(cell)
            start += size + gap
        yield line
        if row.note:
            yield row.note
