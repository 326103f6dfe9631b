"""One run's frames on their way to its backend's reader, with the run's ids and each frame's moment."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from opentelemetry_prism.agent_clis.frames import Frame
from opentelemetry_prism.agent_clis.notes import Notes
from opentelemetry_prism.agent_clis.reader import Reader
from opentelemetry_prism.agent_clis.work import Arrival, Ending, Moment
from opentelemetry_prism.backports import UTC
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.trajectories.format import Record

_MAX_HASHED_FRAMES = 10_000
_FRAME_SPACING_NS = 1000
_REPLAY_LAG_NS = 60 * 10**9
_GUARD = Guard("Reading a frame")


@dataclass(frozen=True, slots=True)
class Given:
    """What the user says about a run, which its stream does not."""

    labels: Mapping[str, object] = field(default_factory=dict)
    user_input: object = None
    system_prompt: object = None
    cwd: Path = Path()

    @property
    def stated(self) -> dict[str, object]:
        return {key: value for key, value in self.labels.items() if value not in (None, "")}


class StreamRun:
    """Its ids are a hash of its first frames, so a longer copy of the stream is the same run."""

    def __init__(self, reader: type[Reader], given: Given, *, recorded: bool) -> None:
        self._given = given
        self._notes = Notes(on=recorded)
        if given.user_input is not None:
            self._notes.prompt(given.user_input)
        self._notes.text("system_prompt", given.system_prompt)
        self.reader = reader(self._notes, given.cwd)
        self.first = Moment()
        self.first_origin: int | None = None
        self.last_stamp: int | None = None
        # A recording that is played into a pipe: when its frames arrive says nothing.
        self.replayed = False
        self.frames = 0
        self._hash = hashlib.sha256(reader.backend.encode())

    @property
    def has_ids(self) -> bool:
        """Whether they are final before the stream ends."""
        return self.reader.distinct or self.frames >= _MAX_HASHED_FRAMES

    @property
    def trace_id(self) -> str:
        return self._hash.hexdigest()[:32]

    @property
    def run_id(self) -> str:
        return self._hash.hexdigest()[32:]

    @property
    def name(self) -> str:
        return str(self._given.labels.get("agent_role") or self.reader.backend)

    @property
    def session(self) -> str | None:
        return str(self._given.labels.get("session_id") or self.reader.session or "") or None

    def read(self, frame: Frame, arrival: Arrival | None = None) -> None:
        self._read(frame, arrival)
        for row in self.reader.rows_in(frame):
            self._read(row, arrival)

    def _read(self, frame: Frame, arrival: Arrival | None) -> None:
        self.reader.now = self._moment(self.reader.stamp(frame), arrival)
        if not self.frames:
            self.first = self.reader.now
        with _GUARD:
            if not self.has_ids:
                self._hash.update(json.dumps(self.reader.identity(frame), sort_keys=True).encode())
        self.frames += 1
        with _GUARD:
            self.reader.read(frame)
            return
        self._notes.incomplete = True

    def record(
        self, ending: Ending, end_ns: int | None = None, earlier: Mapping[str, object] | None = None
    ) -> Record:
        """For the ending that its reader closed with. `earlier` labels stand where none is given."""
        labels = {
            "agent_role": self.name,
            "session_id": self.session,
            **(earlier or {}),
            **self._given.stated,
            "backend": self.reader.backend,
            "run_id": self.run_id,
            "trace_id": self.trace_id,
            "source_frames": self.frames,
        }
        when = datetime.fromtimestamp((end_ns or self.last_stamp or time.time_ns()) / 10**9, UTC)
        return self._notes.record(labels, ending, self.reader.dispositions, when)

    def _moment(self, stamp: int | None, arrival: Arrival | None) -> Moment:
        before = self.reader.now
        offset = before.offset + _FRAME_SPACING_NS if self.frames else 0
        if stamp is None:
            return Moment(offset, before.origin, None, arrival)
        self.first_origin = self.first_origin or stamp - offset
        self.last_stamp = max(stamp, self.last_stamp or 0)
        self.replayed = self.replayed or (arrival is not None and abs(arrival.at - stamp) > _REPLAY_LAG_NS)
        return Moment(offset, stamp - offset, stamp, arrival)
