"""One call of the Runner: its first agent's run, and below that each agent that it hands off to."""

from collections.abc import Callable
from types import SimpleNamespace, TracebackType
from typing import Any

from opentelemetry.context import Context, get_current

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import guarded, report
from opentelemetry_prism.instrumentation.arguments import is_a
from opentelemetry_prism.instrumentation.openai_agents import workflow_names
from opentelemetry_prism.instrumentation.patches import Keywords
from opentelemetry_prism.tracing import content, contexts
from opentelemetry_prism.tracing.agents import Run
from opentelemetry_prism.tracing.delegation import Delegation
from opentelemetry_prism.tracing.scopes import Scope
from opentelemetry_prism.tracing.sessions import Session
from opentelemetry_prism.variables import ContextVar

_ENDING = "Ending an openai-agents run"

current_team: ContextVar["Team | None"] = ContextVar("prism_agents_team", default=None)


class Team:
    """`options` are the Runner's keywords. A streamed run's result exists from the start."""

    # The first agent's, until it hands off.
    context: Context | None = None

    def __init__(self, agent: Any, prompt: object, options: Keywords) -> None:
        self.model: object = None
        # The next model call's arguments, while content has a consumer.
        self.request: Keywords = {}
        config = options.get("run_config")
        self.config = SimpleNamespace(**config) if isinstance(config, dict) else config
        self.tripped = False
        self.checks: list[Scope] = []
        self._attributes = {c.WORKFLOW_NAME: workflow_names.of_run(self.config)}
        self.root = self.run = Run(agent.name, attributes=self._attributes)
        self.agent, self._prompt, self._options = agent, prompt, options
        self._result = options.get("streamed_result")
        self._handed_off: list[Scope] = []
        self._blocks: list[contexts.Block] = []

    def turn_of(self, agent: Any) -> Run:
        if agent is not self.agent:
            delegation = Delegation(agent.name).start(self.run)
            self.agent, self.run = agent, Run(agent.name, attributes=self._attributes).start(delegation)
            self._handed_off += (delegation, self.run)
            self.context = None
        return self.run

    def __enter__(self) -> Callable[[Any], object]:
        self._outer = current_team.get()
        current_team.set(self)
        try:
            self._begin()
        except Exception as failure:  # noqa: BLE001
            report("Starting an openai-agents run", failure)
        return self._returned

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        current_team.set(self._outer)
        if error is not None or "streamed_result" not in self._options or not self._end_after_input_checks():
            self._end(error)
        self.context = None
        while self._blocks:
            self._blocks.pop().__exit__(None, None, None)

    @guarded(_ENDING)
    def _end_after_input_checks(self) -> bool:
        """In older releases a streamed run's loop can finish before its input guardrails have decided."""
        task = getattr(self._result, "_input_guardrails_task", None)
        if task is None or task.done():
            return False
        task.add_done_callback(lambda _: self._end(None))
        return True

    def _end(self, raised: BaseException | None) -> None:
        error: BaseException | str | None = raised
        try:
            # A streamed run keeps some failures for its consumer, and returns.
            error = error or getattr(self._result, "_stored_exception", None)
            if error is None and "streamed_result" in self._options:
                error = next((check.error_type for check in self.checks if check.error_type), None)
            self._decide(error)
        except Exception as failure:  # noqa: BLE001
            report(_ENDING, failure)
        for scope in (*reversed(self._handed_off), self.root):
            scope.end(error)

    def _begin(self) -> None:
        options = self._options
        session = (
            getattr(options.get("session"), "session_id", None)
            or options.get("conversation_id")
            or getattr(self.config, "group_id", None)
        )
        if session and c.CONVERSATION_ID not in contexts.stamp(contexts.current()):
            self._blocks.append(Session(session).activate())
            self._blocks[-1].__enter__()
        self._blocks.append(self.root.start().activate())
        self._blocks[-1].__enter__()
        self.context = get_current()
        if content.enabled() and isinstance(self._prompt, str | list):
            self.root.set_input(self._prompt)

    def _returned(self, result: Any) -> None:
        if result is not None:
            self._result = result

    def _decide(self, error: BaseException | str | None) -> None:
        result, limit = self._result, self._options.get("max_turns")
        out_of_turns = limit is not None and getattr(result, "current_turn", 0) > limit
        for scope in (self.root, *self._handed_off):
            if out_of_turns or (error is not None and is_a(error, "MaxTurnsExceeded")):
                if isinstance(scope, Run):
                    scope.exhaust("maxTurns", limit=limit)
            elif self.tripped:
                scope._decide(c.DENIED)
            elif error is None and getattr(result, "interruptions", None):
                scope._decide(c.SUSPENDED)
        if error is None and result is not None and content.enabled():
            for run in {self.root, self.run}:
                run.set_output(result.final_output)
