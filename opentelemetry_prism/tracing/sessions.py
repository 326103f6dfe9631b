"""The conversation that runs belong to, and who it is for. A session has no span of its own."""

from collections.abc import Collection
from dataclasses import dataclass
from types import TracebackType

from opentelemetry.context import Context

from opentelemetry_prism import conventions as c
from opentelemetry_prism import settings
from opentelemetry_prism.backports import Self
from opentelemetry_prism.guard import guarded
from opentelemetry_prism.tracing import contexts, values
from opentelemetry_prism.tracing.decorators import F, decorate

_IDENTITY_KEYS = (c.IDENTITY_TENANT, c.IDENTITY_PRINCIPAL, c.IDENTITY_SCOPE_COUNT)


@dataclass(frozen=True, slots=True)
class Identity:
    """References, never credentials. Of `scopes`, only the number is recorded."""

    tenant: str | None = None
    principal: str | None = None
    scopes: Collection[str] | None = None


class Session:
    """What it leaves out is inherited from the session around it."""

    def __init__(self, id: str | None = None, identity: Identity | None = None) -> None:
        self.id = id
        self.identity = identity
        self._blocks: list[contexts.Block] = []

    def activate(self) -> contexts.Block:
        """A new `with` block for this session. Tasks that share one session each need their own."""
        return contexts.Block(self._context())

    def __enter__(self) -> Self:
        block = self.activate()
        block.__enter__()
        self._blocks.append(block)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        # Several tasks may be inside this one object, and each must leave its own block.
        block = next((block for block in contexts.open_blocks() if block in self._blocks), None)
        block = block or self._blocks[-1]
        self._blocks.remove(block)
        block.__exit__(kind, error, trace)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, trace)

    def __call__(self, function: F) -> F:
        return decorate(function, lambda _: self.activate())

    @guarded("Starting a session")
    def _context(self) -> Context:
        context = contexts.current()
        stamp = dict(contexts.stamp(context))
        if conversation := values.text(self.id):
            stamp[c.CONVERSATION_ID] = conversation
        if isinstance(who := self.identity, Identity):
            scopes = who.scopes.split() if isinstance(who.scopes, str) else who.scopes
            scope_count = len(scopes) if isinstance(scopes, Collection) else None
            given = (values.text(who.tenant), values.text(who.principal), scope_count)
            for key, value in zip(_IDENTITY_KEYS, given, strict=True):
                if value is None:
                    stamp.pop(key, None)
                else:
                    stamp[key] = value
        return Context({**context, contexts.STAMP: stamp})


class _DisabledSession(Session):
    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        return None

    def __call__(self, function: F) -> F:
        return function


_DISABLED = _DisabledSession()


def session(id: str | None = None, identity: Identity | None = None) -> Session:
    """Spans that start inside carry this conversation id and identity."""
    if isinstance(id, classmethod) or callable(
        id
    ):  # Used as a bare decorator, it has nothing to add: an id is never invented.
        return id
    return _DISABLED if settings.current().disabled else Session(id, identity)
