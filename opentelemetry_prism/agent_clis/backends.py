"""The agent CLIs whose streams can be read, and telling them apart."""

from collections.abc import Iterable, Iterator
from itertools import chain

from opentelemetry_prism.agent_clis.agy import AgyReader
from opentelemetry_prism.agent_clis.claude import ClaudeReader
from opentelemetry_prism.agent_clis.codex import CodexReader
from opentelemetry_prism.agent_clis.frames import Frame
from opentelemetry_prism.agent_clis.gemini import GeminiReader
from opentelemetry_prism.agent_clis.json_values import Located, Skip
from opentelemetry_prism.agent_clis.reader import Reader

READERS: dict[str, type[Reader]] = {
    reader.backend: reader for reader in (ClaudeReader, CodexReader, AgyReader, GeminiReader)
}


class NothingReadError(ValueError):
    """Its message quotes nothing of the file."""


def backend_of(frame: Frame) -> str | None:
    return next((name for name, reader in READERS.items() if reader.recognises(frame)), None)


def frames_in(
    values: Iterable[Located], backend: str | None, skip: Skip
) -> tuple[str, Iterator[tuple[str, Frame]]]:
    """The stream's backend, and each frame with its place from the first that this backend recognises."""
    frames, other = _objects(values, skip), None
    for place, frame in frames:
        found = backend_of(frame)
        if found is not None and backend in (None, found):
            return found, chain([(place, frame)], frames)
        other = other or found
    if other:
        raise NothingReadError(f"This is a stream of {other}, not of {backend}.")
    raise NothingReadError(
        f"No frame of {backend or 'claude, codex, agy or gemini'} was found. "
        "Run codex with --json, and the others with --output-format stream-json."
    )


def _objects(values: Iterable[Located], skip: Skip) -> Iterator[tuple[str, Frame]]:
    for place, value in values:
        if isinstance(value, dict):
            yield place, value
        else:
            skip(place, "is not a frame, which is a JSON object")
