"""A record in the making. What enters is masked and then cut, and only a few lines' worth is held."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime

from opentelemetry_prism import conventions as c
from opentelemetry_prism import pricing
from opentelemetry_prism.pricing.model_names import billed_model
from opentelemetry_prism.privacy.snapshots import as_text
from opentelemetry_prism.trajectories import cutting, format
from opentelemetry_prism.trajectories.budget import NAME_LISTS, fit
from opentelemetry_prism.trajectories.format import Record
from opentelemetry_prism.trajectories.held import Held, HeldSteps
from opentelemetry_prism.trajectories.usage import RunUsage, Spent, Tokens

_MAX_NAMES = 2000
_FIRST = (*format.LABELS, "run_id", "trace_id", "status", "error_type", "user_input", "system_prompt")
# How Claude Code's shell tool, and others after it, begin the result of a command that failed.
_EXIT_CODE = re.compile(r"(?:Error: )?Exit code:? (-?\d{1,10})\b")


def text(value: object) -> str | None:
    return None if value is None else format.elide(as_text(value)) or None


def name(value: object) -> str | None:
    return None if value is None else as_text(value)[: format.MAX_NAME_LENGTH] or None


def step(
    kind: str,
    content: object = None,
    *,
    tool: object = None,
    tool_id: object = None,
    turn: int | None = None,
    status: str | None = None,
    exit_code: int | None = None,
    subagent: Record | None = None,
) -> Record:
    """`status` is that of a result's call, and is kept unless the call went well."""
    kept = text(content)
    if status == c.ERROR and exit_code is None and (stated := _EXIT_CODE.match(kept or "")):
        exit_code = int(stated[1])
    fields = {
        "kind": kind,
        "name": name(tool),
        "tool_id": name(tool_id),
        "content": kept,
        "turn": turn,
        "status": None if status == c.FINISHED else status,
        "exit_code": exit_code if status == c.ERROR and type(exit_code) is int else None,
        "subagent": subagent,
    }
    return format.known(fields)


def subagent(number: int, called: object = None, tool_id: object = None, parent: int | None = None) -> Record:
    """What a subagent's steps and turns say of it. `parent` is the number of the subagent that began it."""
    return format.known({"id": number, "name": name(called), "tool_id": name(tool_id), "parent": parent})


class Draft:
    def __init__(self, prices: pricing.Prices | None = None) -> None:
        self._prices = prices or pricing.current()
        self.steps, self.source_items = HeldSteps(), Held()
        self.usage = RunUsage()
        # Only a codex stream has these: how many items there were of each disposition.
        self.dispositions: Mapping[str, int] | None = None
        # True once something was lost that no marker counts.
        self.incomplete = False
        self._turns = Held()
        self._fields: Record = {}
        self._names: dict[str, dict[str, None]] = {key: {} for key in NAME_LISTS}
        self._names_dropped = False

    def __contains__(self, key: str) -> bool:
        return key in self._fields

    def set_labels(self, **labels: object) -> None:
        """Short fields, such as those of `format.LABELS`. None changes nothing."""
        for key, value in labels.items():
            if type(value) is int and name(value) == str(value) and abs(value) < 2**53:
                self._fields[key] = value
            elif label := name(value):
                self._fields[key] = label

    def set_text(self, key: str, value: object) -> str | None:
        """`user_input`, `system_prompt`, `output` or `error`. Returns it as it is kept."""
        if kept := text(value):
            self._fields[key] = kept
        return kept

    def add_names(self, key: str, values: Iterable[object]) -> None:
        """To one of `NAME_LISTS`, which hold each name once."""
        names = self._names[key]
        for value in filter(None, map(name, values)):
            if len(names) < _MAX_NAMES:
                names[value] = None
            elif value not in names:
                self._names_dropped = True

    def add_call(
        self,
        turn: int | None,
        model: object,
        tokens: Tokens,
        *,
        provider: str | None = None,
        cost: float | None = None,
        at_ns: int | None = None,
        subagent: RunUsage | None = None,
        embeds: bool = False,
        details: Mapping[str, object] | None = None,
        made_by: Record | None = None,
        least_output: int | None = None,
    ) -> None:
        """A model call whose counts are final. Turns count from 1, and with none it adds to the totals only.

        `cost` is what its provider reported. A turn that was tried again shows its last call. A `subagent`
        takes the counts, to be added when it ends, and `made_by` names it. `details` are of its span.
        """
        model, details = name(model), details or {}
        spent = Spent() if cost is None else Spent.reported(cost)
        if cost is None and tokens:
            billed = billed_model(name(details.get(c.REQUEST_MODEL)), model)
            charges = (replace(tokens, output=0) if embeds else tokens).charges(details)
            quote = self._prices.quote(provider, billed, charges, at_ns) if billed and charges else None
            spent = Spent.estimated(quote)
        self.usage.add_model(model)
        (subagent or self.usage).add_call(tokens, spent)
        if turn is not None:
            self.usage.turns = max(turn, self.usage.turns or 0)
            if tokens or turn not in self._turns:
                entry = format.known({"turn": turn, "model": model}) | tokens.fields()
                more = format.known({"min_output_tokens": least_output, "subagent": made_by})
                self._turns.put(turn, entry | spent.fields() | more)

    def record(self, when: datetime | None = None) -> Record:
        """`when` is the run's end, or else now."""
        steps = list(self.steps)
        dropped = self._names_dropped or self._turns.dropped or self.source_items.dropped
        dropped = dropped or any(map(cutting.is_marker, steps))
        record = {
            **format.head(when),
            **{key: self._fields.get(key) for key in _FIRST},
            **self._fields,
            **{key: list(names) for key, names in self._names.items()},
            "run_usage": self.usage.fields(),
            "step_counts": cutting.tally(steps) if dropped and not self.incomplete else None,
            "turns": sorted(self._turns, key=lambda entry: entry["turn"]),
            "source_items": list(self.source_items),
            "steps": steps,
            "truncated": dropped or self.incomplete or None,
            "source_items_truncated": self.source_items.dropped or None,
        }
        if self.dispositions is not None:
            counts = {key: self.dispositions.get(key, 0) for key in format.DISPOSITIONS}
            record["source_item_counts"] = {"identified": sum(counts.values()), **counts}
        return fit(record)
