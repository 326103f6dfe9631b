"""The `Chain` classes of LangChain 0.3, which have since moved to `langchain-classic`."""

from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.langchain.chains import patches

# Each needs another `langchain-core`, so only one is installed.
PACKAGES = ("langchain_classic", "langchain")

FEATURES = (
    Feature(
        "runs of a `Chain`", *(patches(f"{package}.chains.base", "Chain", "invoke") for package in PACKAGES)
    ),
)
