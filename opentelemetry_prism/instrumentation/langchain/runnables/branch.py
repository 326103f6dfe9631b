"""The chains of `langchain_core.runnables.branch`."""

from opentelemetry_prism.instrumentation.langchain import chains

FEATURES = chains.features("branch")
