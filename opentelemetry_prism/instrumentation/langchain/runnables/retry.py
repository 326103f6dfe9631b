"""The chains of `langchain_core.runnables.retry`."""

from opentelemetry_prism.instrumentation.langchain import chains

FEATURES = chains.features("retry")
