"""The user's own prices: the JSON file that OTEL_PRISM_PRICES names."""

import functools
import json
import re
import stat
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path

from opentelemetry_prism.pricing.model_names import without_release
from opentelemetry_prism.pricing.rates import CURRENCY, Rates

_NEEDED = ("input", "output")
_RATES = (*_NEEDED, "cache_read", "cache_write")
_MAX_RATE = 10**15


class BadPricesError(ValueError):
    """Its message names the entry and the cause."""


class OwnPrices:
    def __init__(self, entries: dict[str, Rates]) -> None:
        self.entries = entries
        self.rates = functools.lru_cache(maxsize=1024)(self._first_that_fits)

    def _first_that_fits(self, model: str) -> Rates | None:
        names = (model.lower(), without_release(model.lower()))
        for glob, rates in self.entries.items():
            # A name such as `opus[1m]` does not fit itself as a glob.
            if any(name == glob.lower() or fnmatchcase(name, glob.lower()) for name in names):
                return rates
        return None


class _Pairs(tuple[tuple[str, object], ...]):
    """A JSON object as it was written, so that a repeated key can be told."""


def describe(path: Path, error: BadPricesError) -> str:
    return f"OTEL_PRISM_PRICES={str(path)!r}: {error}. No cost is estimated until it is put right."


def read(path: Path) -> OwnPrices:
    """Parses the file only when it has changed."""
    try:
        about = path.stat()
        if not stat.S_ISREG(about.st_mode):
            raise BadPricesError("it is not a file")
        found = _read(path, (about.st_ino, about.st_size, about.st_mtime_ns, about.st_ctime_ns))
    except OSError as error:
        raise BadPricesError(f"it cannot be read ({error.strerror})") from error
    if isinstance(found, str):
        raise BadPricesError(found)
    return found


@functools.lru_cache(maxsize=4)
def _read(path: Path, version: object) -> OwnPrices | str:
    try:
        data = path.read_bytes()
        return _parse(json.loads(data, parse_float=Decimal, parse_int=Decimal, object_pairs_hook=_Pairs))
    except BadPricesError as error:
        return str(error)
    except json.JSONDecodeError as error:
        return f"it is not JSON (line {error.lineno}, column {error.colno}: {error.msg})"
    except UnicodeDecodeError:
        return "it is not UTF-8 text"
    except (RecursionError, ArithmeticError):
        return "it is nested too deeply, or has a number out of range"


def _parse(document: object) -> OwnPrices:
    top = _members(document, "the file", allowed=("currency", "models"), needed=("models",))
    currency = top.get("currency", CURRENCY)
    if not (isinstance(currency, str) and re.fullmatch("[A-Za-z]{3}", currency)):
        raise BadPricesError(f'"currency" is {_shown(currency)}, not a three-letter code such as "EUR"')
    models = _members(top["models"], '"models"')
    return OwnPrices({glob: _rates(glob, entry, currency.upper()) for glob, entry in models.items()})


def _rates(glob: str, entry: object, currency: str) -> Rates:
    place = f"the entry {_shown(glob)}"
    if not glob or glob != glob.strip():
        raise BadPricesError(f"{place} can fit no model: its key is empty, or has space around it")
    given: dict[str, Decimal] = {}
    for name, rate in _members(entry, place, allowed=_RATES, needed=_NEEDED).items():
        if not (isinstance(rate, Decimal) and 0 <= rate < _MAX_RATE):
            raise BadPricesError(
                f'in {place}, "{name}" is {_shown(rate)}, not a price: write a number, 0 or more'
            )
        given[name] = rate
    return Rates({f"{name}_mtok": given.get(name, given["input"]) for name in _RATES}, currency)


def _members(
    value: object, place: str, *, allowed: Collection[str] = (), needed: Collection[str] = ()
) -> dict[str, object]:
    if not isinstance(value, _Pairs):
        raise BadPricesError(f"{place} is {_shown(value)}, not an object")
    members = dict(value)
    for key, times in Counter(key for key, _ in value).items():
        if times > 1:
            raise BadPricesError(f"{place} has the key {_shown(key)} more than once")
        if allowed and key not in allowed:
            raise BadPricesError(f"{place} has the unknown key {_shown(key)} (known: {', '.join(allowed)})")
    for key in needed:
        if key not in members:
            raise BadPricesError(f'{place} lacks "{key}"')
    return members


def _shown(value: object) -> str:
    if isinstance(value, _Pairs | list):
        return "a list" if isinstance(value, list) else "an object"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)
