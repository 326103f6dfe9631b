"""Journals written by the real encoder. Times are seconds from the end of the default window."""

import itertools
import os

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, Status, StatusCode

import opentelemetry_prism as prism
from opentelemetry_prism.journal.encoding import SpanEncoder
from opentelemetry_prism.journal.format import Kind, Source, encode_name, frame, version_record
from opentelemetry_prism.journal.slots import DiskSlot
from opentelemetry_prism.timeline import windows

NOW_MS = 1_700_000_000_000  # 2023-11-14 22:13:20 UTC


def ms(seconds):
    return NOW_MS + seconds * 1000


class Team:
    """Each method returns the span's id, for use as a `parent`. A span with no end is only started."""

    def __init__(self, directory):
        self.directory = directory
        self._ids, self._slots = itertools.count(1), {}
        self._encoder, self._filter = SpanEncoder(print), prism.GenAIAttributeFilter()
        self.switch(0)

    def switch(self, process, new_segment=False):
        if new_segment or process not in self._slots:
            if process not in self._slots:
                slot = self._slots[process] = DiskSlot(self.directory / f"none-none-{process}")
                slot.path.mkdir(parents=True)
                slot.lock_writer()
            self._slots[process].open_segment(NOW_MS - 10**9 + next(self._ids))
            self._slots[process].append(version_record(0))
        self.slot = self._slots[process]

    def die(self):
        self.slot.release()

    def close(self):
        for slot in self._slots.values():
            slot.release()

    def backdate(self, seconds):
        os.utime(self.slot.segment_path(self.slot.segments()[-1]), (0, ms(seconds) / 1000))

    def new_id(self):
        return next(self._ids)

    def span(self, name, start, end, parent=None, error=None, id=None, trace=1, **attributes):
        id, times = (
            id or self.new_id(),
            [None if at is None else round(ms(at) * 1000) * 1000 for at in (start, end)],
        )
        known = {
            key: value for key, value in (attributes | {"error.type": error}).items() if value is not None
        }
        span = ReadableSpan(
            name,
            SpanContext(trace, id, False),
            parent and SpanContext(trace, parent, False),
            resource=Resource.get_empty(),
            attributes=known,
            status=Status(StatusCode.ERROR if error else StatusCode.UNSET),
            start_time=times[0],
            end_time=times[1],
        )
        payload = self._encoder.span(span, self._filter.filter_span(span))
        self.slot.append(frame(Kind.START if end is None else Kind.SPAN, 0, times[1] or times[0], payload))
        return id

    def name(self, stand_in, name):
        self.slot.append(frame(Kind.NAME, 0, 0, encode_name(stand_in, name)))

    def sampled(self):
        self.slot.append(frame(Kind.SOURCE, 1, 0, Source(sampled=True).encode()))

    def run(self, name, start, end=None, parent=None, **more):
        facts = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        return self.span("invoke_agent", start, end, parent, **facts, **more)

    def workflow(self, name, start, end=None, parent=None, **more):
        facts = {"gen_ai.operation.name": "invoke_workflow", "gen_ai.workflow.name": name}
        return self.span("invoke_workflow", start, end, parent, **facts, **more)

    def tool(self, name, start, end, parent, **more):
        facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        return self.span("execute_tool", start, end, parent, **facts, **more)

    def call(self, start, end, parent, tokens=(), model="m1", **more):
        keys = ("input_tokens", "output_tokens", "cache_read.input_tokens")
        facts = {f"gen_ai.usage.{key}": count for key, count in zip(keys, tokens, strict=False)}
        facts |= {"gen_ai.operation.name": "chat", "gen_ai.request.model": model}
        return self.span("chat", start, end, parent, **facts, **more)

    def delegate(self, target, start, end, parent):
        return self.span("prism.agent.delegate", start, end, parent, **{"prism.delegate.target": target})

    def ask(self, sender, recipient, at, **more):
        parties = {"prism.message.sender": sender, "prism.message.recipient": recipient}
        return self.span("prism.message.request", at, at, **parties, **more)

    def answer(self, request, at):
        self.span("prism.message.reply", at, at, request, **{"prism.message.length": 7})

    def window(self, seconds=100, to=0, fresh=False, **options):
        """`fresh` reads as a new process would."""
        if fresh:
            windows._kept.cache_clear()
        journal = prism.timeline.open_journal(self.directory)
        return prism.timeline.window(journal, seconds * 1000, ms(to), **options)


def by_name(window, part="agents"):
    return {entry["lane"].partition(":")[2]: entry for entry in window[part]}
