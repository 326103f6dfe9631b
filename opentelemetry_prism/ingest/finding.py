"""The files that an import's paths stand for, each with the files of its subagents."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from opentelemetry_prism.agent_clis.backends import SESSION_READERS

_SUFFIXES = (".json", ".jsonl", ".ndjson", ".jsonl.zst")
# What Claude Code keeps beside a transcript. Only its subagents' own files are transcripts.
_CLAUDE_FOLDERS = {"tool-results", "subagents"}
_SESSION_NAME = re.compile(r"(rollout-|session-|agent-|[0-9a-f]{8}-[0-9a-f-]{27}\.).*(?<!\.meta\.json)")


class Origin(Enum):
    NAMED = "named"
    FOLDER = "in a folder that was named"
    CLI = "in a CLI's own folder"


class Found(NamedTuple):
    name: str
    origin: Origin
    subagents: tuple[Path, ...] = ()

    @property
    def paths(self) -> tuple[Path, ...]:
        return () if self.name == "-" else (Path(self.name), *self.subagents)

    @property
    def has_session_name(self) -> bool:
        return bool(_SESSION_NAME.fullmatch(Path(self.name).name))


def find(names: Iterable[str], cli_folders: Iterable[Path], failed: Callable[[OSError], None]) -> list[Found]:
    """A folder's oldest files come first, so a message is met in its own session before any fork's."""
    found: list[Found] = []
    for name in names:
        if is_folder(name):
            found += (Found(str(path), Origin.FOLDER) for path in _oldest_first(_walk(Path(name), failed)))
        else:
            found.append(Found(name, Origin.NAMED))
    named = {_key(each.name) for each in found}
    for folder in filter(os.path.isdir, cli_folders):
        paths = (path for path in _walk(folder, failed) if _key(path) not in named)
        found += (Found(str(path), Origin.CLI) for path in _oldest_first(paths))
    found = [each._replace(subagents=_subagents(Path(each.name))) for each in found]
    nested = {_key(path) for each in found for path in each.subagents}
    return [each for each in found if _key(each.name) not in nested]


def is_folder(name: str) -> bool:
    return name != "-" and os.path.isdir(name)  # noqa: PTH112 - opening the path reports why it cannot be read


def size(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_size
    return 0


def _key(path: str | Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - resolving links would cost system calls for each file


def _walk(folder: Path, failed: Callable[[OSError], None]) -> Iterator[Path]:
    for parent, _, names in os.walk(folder, onerror=failed):
        is_aside = not _CLAUDE_FOLDERS.isdisjoint(Path(parent).relative_to(folder).parts)
        for name in names:
            wanted = name.startswith("agent-") and name.endswith(".jsonl") if is_aside else True
            if wanted and name.lower().endswith(_SUFFIXES) and os.path.isfile(path := Path(parent, name)):  # noqa: PTH113
                yield path


def _subagents(path: Path) -> tuple[Path, ...]:
    """Newest first, since a subagent ends after those that it launched, which go beneath its tools."""
    with suppress(OSError):
        found = (each for reader in SESSION_READERS for each in reader.subagent_files(path))
        return tuple(reversed(_oldest_first(filter(Path.is_file, found))))
    return ()


def _oldest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: (_changed(path), path))


def _changed(path: Path) -> int:
    with suppress(OSError):
        return path.stat().st_mtime_ns
    return 0
