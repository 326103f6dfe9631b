"""Whole records, for a program to work with."""

from collections.abc import Iterable
from pathlib import Path

from opentelemetry_prism import settings
from opentelemetry_prism.guard import warn
from opentelemetry_prism.trajectories import fields, format
from opentelemetry_prism.trajectories.filters import Choice, Filter, holds
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.lines import lines, open_file, unreadable
from opentelemetry_prism.trajectories.rows import row_of, time_of, totals
from opentelemetry_prism.trajectories.sink import File


def read(path: File | None = None) -> list[Record]:
    """The file's records, newest first. The default is OTEL_PRISM_TRAJECTORY_LOG_PATH.

    A line that is no trajectory is left out, and so is a field of the wrong type. A file that is missing has
    no records, and one that cannot be read also warns.
    """
    if (target := path or settings.load().trajectory_path) is None:
        return []
    records: dict[tuple[str, str | None], Record] = {}
    try:
        with open_file(Path(target).expanduser()) as file:
            for _, line in lines(file):
                if record := whole_record(line):
                    key = record["run_id"], record.get("trace_id")
                    records.pop(key, None)
                    records[key] = record
    except FileNotFoundError:
        pass
    except OSError as error:
        warn(unreadable(Path(target), error))
    return sorted(records.values(), key=time_of)[::-1]


def whole_record(line: bytes) -> Record | None:
    record = format.decode(line)
    return record and fields.clean(record) | {"run_id": fields.run_id(record, line)}


def filter_runs(
    runs: Iterable[Record],
    *,
    repo: Choice = None,
    backend: Choice = None,
    role: Choice = None,
    stage: Choice = None,
    status: Choice = None,
    issue: str | int | None = None,
    text: str | None = None,
    hide_fixtures: bool = False,
) -> list[Record]:
    """The runs that meet every condition, in their order. Case does not matter.

    The first five take a name or several, and "(none)" for runs that lack the field. `issue` is "#123" or
    123. `text` is a phrase to find in the labels, prompts, steps, output or error.
    """
    wanted = Filter(repo, backend, role, stage, status, issue, text, hide_fixtures)
    records = {row_of(record): record for record in runs}
    matches = (records[row] for row in wanted.by_fields(list(records)))
    return [record for record in matches if not wanted.phrase or holds(record, wanted.phrase)]


def summarize(runs: Iterable[Record]) -> Record:
    """Counts of `runs`, `failed`, `issues`, `repos` and `tool_calls`, and `cost_usd` if any run has a cost.

    The cost lacks `unpriced_runs` and includes `estimated_runs`. Of `truncated_runs`, the
    `undercounted_runs` may have made more calls.
    """
    return totals([row_of(record) for record in runs])
