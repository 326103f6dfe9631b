"""The chains of `langchain_core.runnables.base`."""

from opentelemetry_prism.instrumentation.langchain import chains

FEATURES = chains.features("base")
