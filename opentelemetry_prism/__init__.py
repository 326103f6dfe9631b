"""An OpenTelemetry distribution for Python programs that run AI agents.

Names load on first use, so that importing the package costs a traced program next to nothing.
"""

from typing import TYPE_CHECKING

from opentelemetry_prism import late_imports as _late_imports
from opentelemetry_prism import stand_ins as _stand_ins
from opentelemetry_prism.version import __version__ as __version__

if TYPE_CHECKING:
    from opentelemetry_prism import testing as testing
    from opentelemetry_prism import timeline as timeline
    from opentelemetry_prism import trajectories as trajectories
    from opentelemetry_prism import ui as ui
    from opentelemetry_prism.privacy.filter import GenAIAttributeFilter as GenAIAttributeFilter
    from opentelemetry_prism.privacy.masking import register_secret as register_secret
    from opentelemetry_prism.sdk.configuration import configure as configure
    from opentelemetry_prism.sdk.context_processor import ContextSpanProcessor as ContextSpanProcessor
    from opentelemetry_prism.sdk.exporter import CursorOTLPSpanExporter as CursorOTLPSpanExporter
    from opentelemetry_prism.sdk.filter_processor import GenAIFilterProcessor as GenAIFilterProcessor
    from opentelemetry_prism.sdk.span_processor import PrismSpanProcessor as PrismSpanProcessor
    from opentelemetry_prism.sdk.views import low_cardinality_views as low_cardinality_views
    from opentelemetry_prism.tracing import message as message
    from opentelemetry_prism.tracing import rag as rag
    from opentelemetry_prism.tracing.agents import agent as agent
    from opentelemetry_prism.tracing.content.capture import ProviderCapture as ProviderCapture
    from opentelemetry_prism.tracing.delegation import delegate as delegate
    from opentelemetry_prism.tracing.events.adapter import EventAdapter as EventAdapter
    from opentelemetry_prism.tracing.feedback import evaluation as evaluation
    from opentelemetry_prism.tracing.feedback import feedback as feedback
    from opentelemetry_prism.tracing.guardrails import guardrail as guardrail
    from opentelemetry_prism.tracing.model_calls import model_call as model_call
    from opentelemetry_prism.tracing.references import trace_id as trace_id
    from opentelemetry_prism.tracing.sessions import Identity as Identity
    from opentelemetry_prism.tracing.sessions import session as session
    from opentelemetry_prism.tracing.tools import tool as tool
    from opentelemetry_prism.tracing.workflows import node as node
    from opentelemetry_prism.tracing.workflows import workflow as workflow

_SUBMODULES = {
    "message": "tracing.message",
    "rag": "tracing.rag",
    "testing": "testing",
    "timeline": "timeline",
    "trajectories": "trajectories",
    "ui": "ui",
}
_DEFINED_IN = {
    "GenAIAttributeFilter": "privacy.filter",
    "register_secret": "privacy.masking",
    "ProviderCapture": "tracing.content.capture",
    "configure": "sdk.configuration",
    "ContextSpanProcessor": "sdk.context_processor",
    "CursorOTLPSpanExporter": "sdk.exporter",
    "GenAIFilterProcessor": "sdk.filter_processor",
    "PrismSpanProcessor": "sdk.span_processor",
    "low_cardinality_views": "sdk.views",
    "agent": "tracing.agents",
    "model_call": "tracing.model_calls",
    "Identity": "tracing.sessions",
    "session": "tracing.sessions",
    "tool": "tracing.tools",
    "delegate": "tracing.delegation",
    "evaluation": "tracing.feedback",
    "feedback": "tracing.feedback",
    "guardrail": "tracing.guardrails",
    "trace_id": "tracing.references",
    "node": "tracing.workflows",
    "workflow": "tracing.workflows",
    "EventAdapter": "tracing.events.adapter",
}
_TRACING_API = ("tracing.", "privacy.masking", "sdk.configuration")

if not TYPE_CHECKING:  # Hidden from type checkers, which would otherwise accept any misspelt name.
    __all__ = sorted([*_DEFINED_IN, *_SUBMODULES])

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        try:
            return _load(name)
        except (OSError, ImportError, AttributeError) as error:
            in_api = (_SUBMODULES | _DEFINED_IN)[name].startswith(_TRACING_API)
            if in_api and _late_imports.may_work_later(error):
                return _stand_ins.StandIn(name, lambda: _load(name))
            raise

    def _load(name: str) -> object:
        if name not in globals():
            module = _late_imports.load(_SUBMODULES.get(name) or _DEFINED_IN[name])
            globals()[name] = module if name in _SUBMODULES else getattr(module, name)
        _stand_ins.make_postponed_calls()
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
