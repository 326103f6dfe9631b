"""Exceptions that a framework has registered as no failures."""

import asyncio
import builtins

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.testing import in_memory_telemetry
from opentelemetry_prism.tracing import outcomes

Group = (
    getattr(builtins, "BaseExceptionGroup", None) or pytest.importorskip("exceptiongroup").BaseExceptionGroup
)


class PauseError(Exception):
    pass


class ApprovalError(PauseError):
    pass


class JumpError(PauseError):
    pass


outcomes.register_pauses(PauseError)
outcomes.register_returns(f"{__name__}.JumpError")


@pytest.mark.parametrize(
    ("error", "run", "step"),
    [
        (PauseError(), "suspended", "suspended"),
        (ApprovalError(), "suspended", "suspended"),
        (JumpError(), "succeeded", "finished"),
        (Group("", [asyncio.CancelledError(), Group("", [ApprovalError()])]), "suspended", "suspended"),
    ],
)
def test_a_pause_or_a_return_fails_no_scope(error, run, step):
    @prism.tool
    def ask():
        raise error

    with (
        in_memory_telemetry(instrument=False) as telemetry,
        pytest.raises(type(error)),
        prism.workflow("flow"),
        prism.node("step") as node,
        node.iteration(0),
        prism.agent("inner"),
    ):
        ask()
    tool, agent, node, flow = telemetry.spans
    assert agent.attributes["prism.run.status"] == flow.attributes["prism.workflow.status"] == run
    assert tool.attributes["prism.tool.status"] == node.attributes["prism.node.status"] == step
    assert node.events[0].attributes["prism.iteration.status"] == step
    assert all(span.status.is_ok for span in telemetry.spans)


def test_a_failure_beside_a_pause_is_a_failure():
    assert outcomes.classify(Group("", [PauseError(), KeyError()]))[0] == "failed"
