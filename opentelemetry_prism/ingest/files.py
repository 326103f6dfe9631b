"""One file after another, each to the reader of its format."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain, islice
from typing import Protocol

from opentelemetry_prism.agent_clis.backends import NothingReadError, reader_of
from opentelemetry_prism.agent_clis.frames import Frame
from opentelemetry_prism.agent_clis.json_values import CUT_OFF, Located
from opentelemetry_prism.agent_clis.reader import SessionReader
from opentelemetry_prism.agent_clis.runs import Given
from opentelemetry_prism.ingest import sources
from opentelemetry_prism.ingest.finding import Found, Origin
from opentelemetry_prism.ingest.formats import FORMATS, detect
from opentelemetry_prism.ingest.importer import Importer
from opentelemetry_prism.ingest.sources import Source
from opentelemetry_prism.ingest.streams import Imported, StreamImporter, Subagents
from opentelemetry_prism.ingest.unchanged import Unchanged
from opentelemetry_prism.settings import Settings

# A file that was not named is passed over unless it shows its format within so many values or bad lines.
_TELLING_VALUES = 100


class Teller(Protocol):
    """Tells the user of one file."""

    def __call__(self, place: str, reason: str) -> None: ...

    def tell(self, message: str) -> None: ...

    def tell_the_rest(self) -> None: ...


class _UnrelatedError(Exception):
    pass


class _Skips:
    """A session's half-written last line is no fault. Until the format is known, what is skipped may wait."""

    def __init__(self, teller: Teller, *, wait: bool) -> None:
        self.waiting: list[tuple[str, str]] | None = [] if wait else None
        self.is_session = False
        self._teller = teller

    def __call__(self, place: str, reason: str) -> None:
        if self.waiting is not None:
            self.waiting.append((place, reason))
            if len(self.waiting) > _TELLING_VALUES:
                raise _UnrelatedError
        elif not (self.is_session and reason == CUT_OFF):
            self._teller(place, reason)

    def release(self) -> None:
        waiting, self.waiting = self.waiting or [], None
        for place, reason in waiting:
            self(place, reason)


class FileImporter:
    """`counts` has the files that were `sessions`, those of them that were `unchanged`, and the `others`."""

    def __init__(
        self,
        importer: Importer,
        config: Settings,
        given: Given,
        format_name: str | None,
        teller_of: Callable[[str], Teller],
    ) -> None:
        self.counts: Counter[str] = Counter()
        self.streams = StreamImporter(importer, config, given)
        self._importer, self._format, self._teller_of = importer, format_name, teller_of
        self._unchanged = Unchanged(importer.directory, self.streams.records, (format_name, given.stated))

    def read(self, file: Found, on_read: Callable[[int], object], piped: Source | None = None) -> None:
        """Raises OSError, NothingReadError or JournalFullError."""
        teller, spans = self._teller_of(file.name), self._importer.counts
        if entry := self._unchanged.entry(file, state := self._unchanged.state(file)):
            spans.update(known=entry.spans, open=entry.left_open)
            self.streams.counts += Counter(known=len(entry.records))
            self.counts.update(sessions=len(file.paths), unchanged=len(file.paths))
            return
        before, skips = spans.copy(), _Skips(teller, wait=file.origin is not Origin.NAMED)
        try:
            if piped:
                imported = self._read(file, piped, skips, on_read)
            else:
                with sources.values_in(file.name, skips, on_read) as values:
                    imported = self._read(file, self._source(file, values, skips), skips, on_read)
        except _UnrelatedError:
            self.counts["others"] += 1
            if file.has_session_name and any(reason != CUT_OFF for _, reason in skips.waiting or ()):
                teller.tell("was passed over: it is no session in a format that this release can read.")
            return
        finally:
            teller.tell_the_rest()
        for remark in imported.remarks:
            teller.tell(remark)
        if skips.is_session:
            self.counts["sessions"] += len(file.paths) or 1
            added = spans - before
            if not imported.traces and file.origin is Origin.NAMED:
                teller.tell("has no model call yet.")
            if state and not (imported.has_streams or imported.was_received or added["dropped"]):
                self._unchanged.note(file, state, imported, added["new"] + added["known"], added["open"])

    def remember(self) -> None:
        """Once the importer is closed, and the journal has taken all that it was given."""
        if self._unchanged.has_news:
            self._unchanged.save(self.streams.index)

    def _source(self, file: Found, values: Iterator[Located], skips: _Skips) -> Source:
        if file.name.endswith(".zst"):
            raise NothingReadError("is compressed. Import a copy that zstd -d has unpacked.")
        if file.origin is Origin.NAMED:
            return Source(self._format, values) if self._format else Source(*detect(values, skips))
        found, values = detect(values, skips)
        if found is None or self._format not in (None, found):
            raise _UnrelatedError
        return Source(found, values)

    def _read(self, file: Found, source: Source, skips: _Skips, on_read: Callable[[int], object]) -> Imported:
        head = list(islice(source.records, 1))
        records = chain(head, source.records)
        skips.is_session = any(_is_session_row(record.value) for record in head)
        # A later row of a session in an unknown format may look like a stream's.
        only_sessions = file.origin is Origin.CLI or (file.has_session_name and skips.waiting)
        if only_sessions and not skips.is_session:
            raise _UnrelatedError
        skips.release()
        if source.format is not None and source.format not in FORMATS:
            subagents, local = self._subagents(file, on_read), file.origin is Origin.CLI
            path = next(iter(file.paths), None)
            return self.streams.read(
                records, self._format, skips, source.pipe, subagents, path=path, local=local
            )
        spans = 0
        if source.format is not None:
            for span in FORMATS[source.format].read(records, skips, self._importer.began):
                spans += 1
                self._importer.add(span)
        if not spans:
            raise NothingReadError("no span could be read.")
        return Imported()

    def _subagents(self, file: Found, on_read: Callable[[int], object]) -> Subagents:
        for path in file.subagents:
            skips = _Skips(teller := self._teller_of(str(path)), wait=False)
            skips.is_session = True
            with sources.values_in(path, skips, on_read) as values:
                yield path.stem, _frames(values)
            teller.tell_the_rest()


def _frames(values: Iterator[Located]) -> Iterator[Frame]:
    return (value for _, value in values if isinstance(value, dict))


def _is_session_row(value: object) -> bool:
    reader = reader_of(value) if isinstance(value, dict) else None
    return reader is not None and issubclass(reader, SessionReader)
