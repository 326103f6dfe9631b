"""The chains of `langchain_core.runnables.passthrough`."""

from opentelemetry_prism.instrumentation.langchain import chains

FEATURES = chains.features("passthrough")
