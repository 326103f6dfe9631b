"""Which of a crew's texts may name a span. A role is part of the prompt, and may be a paragraph."""

import re
import weakref
from collections.abc import Callable, Collection
from typing import Any

from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords

MAX_LENGTH = 48
MAX_WORDS = 5
_SYMBOLS = re.compile(r"[^\w {}&/'.-]")
_COPYING = Guard("Reading a CrewAI agent's role")
# By the id of an agent's copy, which has the filled-in role and has lost the template.
_templates: dict[int, str] = {}


def short(text: object, inputs: Collection[str] = ()) -> str | None:
    """None for a sentence, and for a name in which one of the run's inputs stands."""
    if not isinstance(text, str) or len(text) > 4 * MAX_LENGTH:
        return None
    words = text.split()
    name = " ".join(words)
    if not 0 < len(name) <= MAX_LENGTH or len(words) > MAX_WORDS or _SYMBOLS.search(name):
        return None
    folded = name.casefold()
    if any(
        each in folded and re.search(rf"(?<![^\W_]){re.escape(each)}(?![^\W_])", folded) for each in inputs
    ):
        return None
    return name


def short_inputs(inputs: object) -> frozenset[str]:
    """Those of a kickoff's inputs that could stand in a short name."""
    given = inputs.values() if isinstance(inputs, dict) else ()
    texts = (each for each in given if isinstance(each, str) and len(each) <= MAX_LENGTH)
    return frozenset(filter(None, (" ".join(each.casefold().split()) for each in texts)))


def of_agent(agent: Any, inputs: Collection[str]) -> str | None:
    """The role as it was written, with its placeholders. Failing that, the agent's place in its crew."""
    agent = getattr(agent, "original_agent", None) or agent
    role = _template(agent)
    # A role with placeholders has had no input put into it.
    if name := short(role, () if "{" in role else inputs):
        return name
    crew = getattr(agent, "crew", None)
    if getattr(crew, "manager_agent", None) is agent:
        return "manager"
    members = enumerate(getattr(crew, "agents", ()), 1)
    return next((f"agent {number}" for number, member in members if member is agent), None)


def copied(wrapped: Callable[..., Any], agent: Any, args: Arguments, kwargs: Keywords) -> Any:
    twin = wrapped(*args, **kwargs)
    with _COPYING:
        if (role := _template(agent)) != twin.role:
            weakref.finalize(twin, _templates.pop, id(twin), None).atexit = False
            _templates[id(twin)] = role
    return twin


def _template(agent: Any) -> str:
    return str(_templates.get(id(agent)) or getattr(agent, "_original_role", None) or agent.role)
