"""The agent CLIs whose streams and session files can be read, and telling them apart."""

from collections.abc import Iterable, Iterator
from itertools import chain

from opentelemetry_prism.agent_clis.agy import AgyReader
from opentelemetry_prism.agent_clis.claude import ClaudeReader
from opentelemetry_prism.agent_clis.claude_session import ClaudeSessionReader
from opentelemetry_prism.agent_clis.codex import CodexReader
from opentelemetry_prism.agent_clis.codex_session import CodexSessionReader
from opentelemetry_prism.agent_clis.frames import Frame
from opentelemetry_prism.agent_clis.gemini import GeminiReader
from opentelemetry_prism.agent_clis.gemini_session import GeminiSessionReader
from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.agent_clis.reader import Reader, SessionReader

READERS: dict[str, type[Reader]] = {
    reader.backend: reader for reader in (ClaudeReader, CodexReader, AgyReader, GeminiReader)
}
SESSION_READERS: tuple[type[SessionReader], ...] = (
    ClaudeSessionReader,
    CodexSessionReader,
    GeminiSessionReader,
)
# A transcript's row is also a frame of claude's stream, so sessions are asked first.
_ALL = (*SESSION_READERS, *READERS.values())


class NothingReadError(ValueError):
    """Its message quotes nothing of the file."""


def reader_of(frame: Frame) -> type[Reader] | None:
    return next((reader for reader in _ALL if reader.recognises(frame)), None)


def frames_in(
    values: Iterable[Located], backend: str | None, skip: Skip
) -> tuple[type[Reader], Iterator[tuple[str, type[Reader], Frame]]]:
    """The first reader, and each frame with its place and its reader, from the first that one recognises.

    With a `backend`, the frames of other CLIs are skipped.
    """
    frames, other = _objects(values, skip), None
    for place, frame in frames:
        if (found := reader_of(frame)) is None:
            continue
        if backend in (None, found.backend):
            return found, _with_readers(chain([(place, frame)], frames), found, backend, skip)
        other = other or found.backend
    if other:
        raise NothingReadError(f"This is a stream of {other}, not of {backend}.")
    raise NothingReadError(
        f"No frame of {backend or 'claude, codex, agy or gemini'} was found. "
        "Run codex with --json, and the others with --output-format stream-json."
    )


def _with_readers(
    frames: Iterable[tuple[str, Frame]], reader: type[Reader], backend: str | None, skip: Skip
) -> Iterator[tuple[str, type[Reader], Frame]]:
    """A frame that no reader recognises belongs with the one before it."""
    for place, frame in frames:
        found = reader_of(frame) or reader
        if (reader, found) == (ClaudeSessionReader, ClaudeReader) and "session_id" not in frame:
            found = reader
        if backend in (None, found.backend):
            yield place, (reader := found), frame
        else:
            skip(place, f"is a frame of {found.backend}, not of {backend}")


def _objects(values: Iterable[Located], skip: Skip) -> Iterator[tuple[str, Frame]]:
    for place, value in values:
        if isinstance(value, dict):
            yield place, value
        else:
            skip(place, "is not a frame, which is a JSON object")
