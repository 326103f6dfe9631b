"""What we keep in the OpenTelemetry context, and how a block makes a context current.

A block is left by attaching the earlier context, never by `detach`: a token only works in the task that
made it, and a generator may be resumed or collected anywhere.
"""

import sys
from collections.abc import Iterator, Mapping
from contextvars import Token
from types import TracebackType
from typing import Any, cast

from opentelemetry import context as context_api
from opentelemetry.context import Context, create_key, get_current
from opentelemetry.trace import INVALID_SPAN, Span, get_current_span, set_span_in_context
from opentelemetry.util.types import AttributeValue

from opentelemetry_prism.tracing import generators
from opentelemetry_prism.variables import ContextVar, before_a_finaliser_sets, safe_setter

SCOPE = create_key("prism-scope")
STAMP = create_key("prism-stamp")
BLOCK = create_key("prism-block")
LOAN = create_key("prism-loan")
FALLBACK = create_key("prism-fallback")
# The API's own key. With it a context is built in one step, not copied again to add its span.
(SPAN,) = set_span_in_context(INVALID_SPAN, Context())

Stamp = Mapping[str, AttributeValue]

attach = safe_setter(context_api.attach)

EMPTY = Context()
NO_STAMP: Stamp = {}
# Only its tokens matter: they tell the task that entered a block from one with a copy of its context.
_entered: ContextVar[None] = ContextVar("prism_entered")


def current() -> Context:
    context = get_current()
    if not context:
        return context
    block: Any = context.get(BLOCK)
    may_be_stale = (block is not None and block.stranded) or LOAN in context
    return _without_stale(context) if may_be_stale else context


def stamp(context: Context) -> Stamp:
    """The session, identity and run id that every span started in this context carries."""
    return context.get(STAMP, NO_STAMP)  # type: ignore[return-value]


def cover_fallback(context: dict[str, Any], scope: object) -> None:
    """Tells a framework's pending model call of a scope that starts inside it. Changes `context`."""
    if (fallback := context.pop(FALLBACK, None)) is not None:
        fallback.yield_to(scope)


def on_loan(context: Context) -> Context:
    """This context, but only until its scope ends."""
    return Context({**context, LOAN: context.get(SCOPE)})


def open_blocks(context: Context | None = None) -> Iterator["Block"]:
    """The blocks that the caller, or this context, is in. The innermost comes first."""
    context = get_current() if context is None else context
    while (block := cast("Block | None", context.get(BLOCK))) is not None:
        yield block
        context = block.before


def _without_stale(context: Context) -> Context:
    block: Any = context.get(BLOCK)
    while block is not None and block.stranded:
        span, context = get_current_span(context), block.before
        if span is not block.stranded:  # The app has since opened a span of its own.
            context = set_span_in_context(span, context)
        block = context.get(BLOCK)
    lender: Any = context.get(LOAN)
    return context if lender is None or lender.is_open else EMPTY


class Block:
    """Makes a context current for one `with` block. With None it changes nothing."""

    __slots__ = ("__weakref__", "_context", "_in_generator", "_token", "before", "stranded")

    def __init__(self, context: Context | None) -> None:
        self._context = context
        self.before = EMPTY
        self._in_generator: generators.OpenBlock | None = None
        self._token: Token[None] | None = None
        # The block's span, once it was left in another task than it was entered in, which still holds it.
        self.stranded: Span | None = None

    def __enter__(self) -> None:
        if self._context is not None:
            self.before = current()
            self._token = _entered.set(None)
            attach(Context({**self._context, BLOCK: self}))
            self._in_generator = generators.note(self, sys._getframe().f_back)

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        context, self._context = self._context, None
        if context is None:
            return
        if self._in_generator is not None:
            self._in_generator.forget()
        if kind is GeneratorExit:
            before_a_finaliser_sets()
        # Blocks that suspended generators left open inside this one go with it. A generator that is being
        # closed must not do that to the blocks of whoever closes it.
        if get_current().get(BLOCK) is self or (kind is not GeneratorExit and self in open_blocks()):
            attach(_without_stale(self.before) if self.before else self.before)
            if self._is_same_task():
                self.before = EMPTY
                return
        self.stranded = get_current_span(context)

    def entered_context(self) -> Context:
        return Context({**(self._context or EMPTY), BLOCK: self})

    def within(self, context: Context) -> Context | None:
        """That context without the blocks that have ended elsewhere, or None if it is not in this block."""
        block: Any = context.get(BLOCK)
        if block is self:
            return context
        if self not in open_blocks(context):
            return None
        return _without_stale(context) if block.stranded else context

    def cancel(self, end_time: int | None = None) -> None:
        """Cancels the scope that leaving this block would end, if there is one."""
        scope: Any = (self._context or EMPTY).get(SCOPE)
        if scope is not None and scope._block is self:
            scope.cancel(end_time)

    def _is_same_task(self) -> bool:
        try:
            if self._token is not None:
                _entered.reset(self._token)
        except ValueError:
            return False
        except LookupError:  # Before Python 3.12, a finaliser that runs inside a `set` can undo another.
            pass
        return True
