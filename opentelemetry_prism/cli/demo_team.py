"""The demo's agents. Their model is a script: its words, delays, token counts and failures are made up."""

import os
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TypeVar

import opentelemetry_prism as prism
from opentelemetry_prism.tracing.scopes import Scope

S = TypeVar("S", bound=Scope)

SERVICE = "prism-demo"
_MODEL = "scripted-model"
_HISTORY_SECONDS = 13 * 60
# No round takes longer.
_ROUND_SECONDS = 100
_STUCK_SECONDS = 20 * 60


class RateLimitError(Exception):
    """The script's stand-in for a provider's HTTP 429."""


class Script:
    """One line of work, on a clock of its own. It may begin in the past, and waits only for the future."""

    def __init__(self, seconds_ago: float = 0, seed: float = 0) -> None:
        self.now = time.time_ns() - int(seconds_ago * 1e9)
        self._random = random.Random(seed)

    def branch(self) -> "Script":
        other = Script(seed=self._random.random())
        other.now = self.now
        return other

    def wait(self, seconds: float) -> None:
        self.now += int(seconds * self._random.uniform(0.75, 1.25) * 1e9)
        time.sleep(max(0, self.now - time.time_ns()) / 1e9)

    @contextmanager
    def during(self, scope: S) -> Iterator[S]:
        error = None
        try:
            with scope.start(start_time=self.now).activate():
                yield scope
        except BaseException as raised:
            error = raised
            raise
        finally:
            scope.end(error, min(self.now, time.time_ns()))

    def ask_model(
        self,
        says: str,
        seconds: float,
        tokens: int,
        cached: int | None = None,
        attempt: int = 1,
        model: tuple[str, str] = (_MODEL, "scripted"),
    ) -> None:
        with self.during(prism.model_call(*model, attempt=attempt)) as call:
            self.wait(seconds)
            call.set_usage(tokens + self._random.randrange(90), self._random.randrange(40, 240), cached)
            call.set_reply(says)

    def use_tool(self, name: str, seconds: float, result: str | Exception, **arguments: object) -> None:
        with self.during(prism.tool(name)) as tool:
            tool.set_arguments(arguments)
            self.wait(seconds)
            if isinstance(result, Exception):
                raise result
            tool.set_result(result)


def play_history() -> str | None:
    """Plays the last few minutes at once. Returns the id of the last question's trace, if it has one."""
    stuck_since = time.time_ns() - _STUCK_SECONDS * 10**9
    prism.message.request("reviewer", "Legal desk", length=640, remote=True, time=stuck_since)
    for number, ago in enumerate(range(_HISTORY_SECONDS, _ROUND_SECONDS, -150)):
        play_round(Script(ago, number), number)
    return _answer_question(Script(60, 9))


def play_round(script: Script, number: int) -> None:
    _answer_question(script)
    exchange = prism.message.request("planner", "reviewer", length=1800, time=script.now)
    with script.during(prism.agent("reviewer", group="Release room")) as run:
        run.set_input("Review the third quarter's sales report.")
        script.ask_model("The figures match their sources. **Approved.**", 12, 2100, cached=1024)
    prism.message.reply(exchange, length=320, time=script.now)
    with suppress(ConnectionError), script.during(prism.agent("publisher", group="Release room")) as run:
        run.set_input("Publish the approved report.")
        script.ask_model("I will upload it to the team's folder.", 5, 700)
        outcome = (
            "Uploaded." if number % 4 == 1 else ConnectionError("The file server closed the connection.")
        )
        script.use_tool("upload_report", 9, outcome, path="reports/q3.pdf")


def _answer_question(script: Script) -> str | None:
    with prism.session("demo"), script.during(prism.agent("planner")) as run:
        run.set_input("Why did sales rise in the third quarter?")
        script.ask_model("I will ask for the launch notes and for the figures.", 5, 400)
        beside = script.branch()
        _research(script)
        _check_figures(beside)
        script.now = max(script.now, beside.now)
        script.ask_model(
            "Sales rose **12%**, mostly through the yearly plan that began in July.", 7, 1600, cached=384
        )
        return run.trace_id


def _research(script: Script) -> None:
    with script.during(prism.delegate("researcher")), script.during(prism.agent("researcher")):
        script.ask_model("I will search the launch notes.", 4, 260)
        script.use_tool("search_docs", 13, "July 2: the yearly plan is on sale.", query="launches in Q3")
        with suppress(RateLimitError), script.during(prism.model_call(_MODEL, "scripted", attempt=1)):
            script.wait(1)
            raise RateLimitError
        script.wait(3)
        script.ask_model("The only launch was the yearly plan, on July 2.", 9, 1100, attempt=2)


def _check_figures(script: Script) -> None:
    script.wait(1)
    with script.during(prism.delegate("analyst")), script.during(prism.agent("analyst")):
        script.use_tool("query_sales", 12, "Q2: 410, Q3: 459", quarters=["Q2", "Q3"])
        script.ask_model("Sales went from 410 to 459.", 7, 540)


def crash() -> None:
    """Dies in the middle of a run, as a process of its own."""
    prism.configure(service_name=SERVICE, instrument=False)
    script = Script(110)
    with script.during(prism.agent("indexer")):
        script.ask_model("I will rebuild the index.", 8, 320)
        with script.during(prism.tool("rebuild_index")):
            os._exit(1)
