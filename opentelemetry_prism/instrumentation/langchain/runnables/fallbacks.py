"""The chains of `langchain_core.runnables.fallbacks`."""

from opentelemetry_prism.instrumentation.langchain import chains

FEATURES = chains.features("fallbacks")
