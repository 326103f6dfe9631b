"""The lists of a record in the making. Each holds a few lines' worth of bytes at most."""

from collections import OrderedDict
from collections.abc import Hashable, Iterator

from opentelemetry_prism import conventions as c
from opentelemetry_prism.trajectories import cutting, format
from opentelemetry_prism.trajectories.cutting import Entry
from opentelemetry_prism.trajectories.format import Record

_CUT_AT = 3 * format.MAX_LINE_BYTES
# More than a line, so that nothing goes now which the whole run would have had room for.
_CUT_TO = format.MAX_LINE_BYTES * 5 // 4
# What a place costs while it has no entry.
_PLACE_BYTES = 64
_MAX_EMPTY_PLACES = 64
_MAX_CLOSED_KEYS = 2048


class Held:
    """Entries in the order that their keys were first put. Too many lose their middle."""

    def __init__(self) -> None:
        self.dropped = False
        self._places: dict[Hashable, list[Entry]] = {}
        self._size = 0

    def __iter__(self) -> Iterator[Record]:
        return (entry.value for entry in self._entries())

    def __contains__(self, key: Hashable) -> bool:
        return key in self._places

    def get(self, key: Hashable) -> list[Record]:
        return [entry.value for entry in self._places.get(key, ())]

    def add(self, *values: Record) -> None:
        self.put(object(), *values)

    def put(self, key: Hashable, *values: Record) -> None:
        """Replaces what the key has, in its place. With no values it only holds the place."""
        entries = list(map(Entry.of, values))
        self._size += _cost(entries) - _cost(self._places.get(key))
        self._places[key] = entries
        if self._size > _CUT_AT:
            self._cut(self._entries())
            self._size = sum(map(_cost, self._places.values()))

    def remove(self, key: Hashable) -> None:
        self._size -= _cost(self._places.pop(key, None))

    def _entries(self) -> list[Entry]:
        return [entry for entries in tuple(self._places.values()) for entry in entries]

    def _cut(self, entries: list[Entry]) -> None:
        cutting.keep_ends(entries, _CUT_TO)
        self.dropped = True
        self._places = {key: held for key, held in self._places.items() if cutting.size(held)}


class HeldSteps(Held):
    """Too many are cut as a record's are, and markers count what is gone."""

    def __init__(self) -> None:
        super().__init__()
        # The keys whose steps a marker has counted. Putting one again would count them twice.
        self._closed: OrderedDict[Hashable, None] = OrderedDict()

    def put(self, key: Hashable, *values: Record) -> None:
        if key not in self._closed or any(value.get("status") == c.ERROR for value in values):
            super().put(key, *values)

    def _cut(self, entries: list[Entry]) -> None:
        cutting.cut(entries, _CUT_TO, _CUT_TO, running=True)
        standing = dict(cutting.marked(entries))
        awaited = set([key for key, held in self._places.items() if not held][-_MAX_EMPTY_PLACES:])
        places: dict[Hashable, list[Entry]] = {}
        for key, held in self._places.items():
            now = [standing[entry] for entry in held if entry in standing]
            if key in awaited or (now and now == held):
                places[key] = held
            elif now:
                places[object()] = now
            if now != held and type(key) is not object:
                self._closed[key] = None
        while len(self._closed) > _MAX_CLOSED_KEYS:
            self._closed.popitem(last=False)
        self._places = places


def _cost(entries: list[Entry] | None) -> int:
    return 0 if entries is None else cutting.size(entries) or _PLACE_BYTES
