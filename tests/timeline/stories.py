"""Short ways to write the spans of a run. Times are in milliseconds."""

from opentelemetry_prism.model.spans import Span

TRACE = "ab" * 16


def span(name, parent=None, start=0, end=100, attributes=None, trace=TRACE, lost=False, **fields):
    end_ns = None if end is None else end * 10**6
    attributes = (attributes or {}) | ({"error.type": "prism.lost"} if lost else {})
    return Span(trace, name, parent, name, start * 10**6, end_ns, attributes, **fields)


def tokens(counts):
    return dict(zip(("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens"), counts, strict=False))


def agent(name, parent=None, usage=(), run_id=None, **fields):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name, "prism.run.id": run_id}
    return span(name, parent, attributes=attributes | tokens(usage), **fields)


def chat(name, parent=None, usage=(), attempt=None, run_id=None, **fields):
    attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "m"}
    attributes |= {"prism.attempt": attempt, "prism.run.id": run_id}
    return span(name, parent, attributes=attributes | tokens(usage), **fields)


def tool(name, parent=None, **fields):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
    return span(name, parent, attributes=attributes, **fields)
