"""One line of the report."""

from dataclasses import dataclass

from opentelemetry_prism.backports import StrEnum


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"
    PROBLEM = "problem"


@dataclass(frozen=True, slots=True)
class Finding:
    section: str
    subject: str
    detail: str
    level: Level = Level.OK
