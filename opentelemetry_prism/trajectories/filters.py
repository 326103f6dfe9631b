"""Which runs are wanted. All conditions apply together, and none minds case."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opentelemetry_prism.trajectories import fields, format
from opentelemetry_prism.trajectories.arguments import as_typed, unescaped
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.rows import Labels, Row, issue_of
from opentelemetry_prism.trajectories.values import table, tables

Choice = str | Iterable[str] | None

# Asks for the runs that lack a field.
NONE = "(none)"

_SEARCHED = (*format.LABELS, "run_id", "trace_id", "status", "error_type")
_TEXTS = ("user_input", "output", "error", "system_prompt")
# What every writer spells as it is. Some escape / < > & = + and quotes.
# Spaces, #, : and a lone - may be ours.
_NEVER_ESCAPED = re.compile(r"(?:[a-z0-9_.,;!?$%*@^|~()\[\]{}]|-(?=\S))+")


@dataclass(frozen=True, slots=True)
class Filter:
    repo: Choice = None
    backend: Choice = None
    role: Choice = None
    stage: Choice = None
    status: Choice = None
    issue: str | int | None = None
    text: str | None = None
    hide_fixtures: bool = False

    def by_fields(self, rows: Sequence[Row]) -> Sequence[Row]:
        choices = [_names(each) for each in (self.repo, self.backend, self.role, self.stage, self.status)]

        def is_wanted(labels: Labels) -> bool:
            values = (labels.repo, labels.backend, labels.role, labels.stage, labels.status)
            pairs = zip(choices, values, strict=True)
            named = all(not names or _key(value) in names for names, value in pairs)
            return named and not (self.hide_fixtures and labels.fixture)

        if issue := issue_of(self.issue):
            issues = {each for each in {row.issue for row in rows} if _key(each) == issue.lower()}
            rows = [row for row in rows if row.issue in issues]
        if self.hide_fixtures or any(choices):
            wanted = set(filter(is_wanted, {row.labels for row in rows}))
            rows = [row for row in rows if row.labels in wanted]
        return rows

    @property
    def phrase(self) -> str:
        return (self.text or "").strip().lower()


def holds(record: Record, phrase: str) -> bool:
    """Whether a phrase in lower case is in a label, a model's or a used skill's name, a text or a step."""
    return any(phrase in text.lower() for value in _searched(record) if (text := fields.text(value)))


def trace_in_line(phrase: str) -> bytes:
    """Bytes that a line must have, in lower case, if its record holds the phrase."""
    words: list[str] = _NEVER_ESCAPED.findall(phrase)
    return max(words, key=len, default="").encode()


def _searched(record: Record) -> Iterator[object]:
    yield from map(record.get, (*_SEARCHED, *_TEXTS, "skills_triggered"))
    if issue := issue_of(record.get("issue")):
        yield f"#{issue}"
    yield table(record.get("run_usage")).get("models")
    for step in tables(record.get("steps")):
        if step.get("kind") != format.CUT:
            yield from map(step.get, ("name", "tool_id"))
            yield table(step.get("subagent")).get("name")
            yield (content := fields.text(step.get("content")) or "")
            if "\\" in content:
                yield unescaped(content)
            if step.get("kind") == format.TOOL_CALL:
                yield as_typed(content)


def _names(choice: Choice) -> set[str]:
    given = [choice] if isinstance(choice, str) else choice or ()
    return {name.strip().lower() for name in given} - {""}


def _key(value: str | None) -> str:
    return NONE if value is None else value.lower()
