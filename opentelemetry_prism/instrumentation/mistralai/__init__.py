"""The `mistralai` client: chat, code and agent completions, Responses and embeddings."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class MistralInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["mistralai"]
    # Release 2 moved the client. Both modules are in every release, but only one of them has it.
    hooks = MappingProxyType(dict.fromkeys(("mistralai", "mistralai.client"), f"{__name__}.hooks"))
    known_by = MappingProxyType(dict.fromkeys(hooks, "Mistral"))
