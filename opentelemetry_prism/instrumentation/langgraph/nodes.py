"""One task of a graph: a node's pass, a `Send`, or a call of a `@task`. Its retries share its span."""

from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.calls import Call
from opentelemetry_prism.instrumentation.langgraph import refusals
from opentelemetry_prism.instrumentation.langgraph.graphs import Agent, Graph
from opentelemetry_prism.instrumentation.langgraph.retries import Task
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Step
from opentelemetry_prism.tracing.scopes import current_scope


def open_task(_instance: None, args: Arguments, kwargs: Keywords) -> Step | None:
    task, run = argument(args, kwargs, 0, "task"), current_scope()
    if task.name == "__start__":
        return None
    if isinstance(run, Agent):
        return refusals.watch(task)
    # A node that an edge triggers runs once in a step. Sends to one node run side by side.
    if isinstance(run, Graph) and task.path[0] == "__pregel_pull":
        return Call(run.next_pass(task.name))
    return Call(Task(task.name))
