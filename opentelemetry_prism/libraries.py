"""The libraries that we trace, and their tested releases.

This is the one table of versions. The instrumentors, `doctor` and the CI matrix read it, and a test holds the
table in docs/integrations.md to it. A release outside a range is still patched, as far as it can be.
"""

from typing import NamedTuple


class Library(NamedTuple):
    # As pip names it.
    name: str
    # Ours, in the group `opentelemetry_instrumentor`.
    entry_point: str
    floor: str
    newest: str
    # Its Python loggers, whose lines can quote content. Each has children, and `*` is any text.
    loggers: tuple[str, ...]


LIBRARIES = {
    library.name: library
    for library in (
        Library("openai", "prism_openai", "1.58.0", "3.76.1", ("openai",)),
        Library("anthropic", "prism_anthropic", "0.56.0", "2.25.0", ("anthropic",)),
        Library("botocore", "prism_bedrock", "1.40.18", "1.45.9", ("botocore", "boto3")),
        Library("aiobotocore", "prism_aiobotocore", "2.24.2", "3.11.0", ("aiobotocore", "aioboto3")),
        Library("ollama", "prism_ollama", "0.6.0", "0.6.5", ("ollama",)),
        Library("mistralai", "prism_mistralai", "1.9.10", "3.14.0", ("mistralai",)),
        Library("groq", "prism_groq", "0.32.0", "1.7.0", ("groq",)),
        Library("cohere", "prism_cohere", "5.18.0", "7.4.0", ("cohere",)),
        Library("crewai", "prism_crewai", "0.201.1", "1.15.44", ("crewai", "crewai_*")),
        Library(
            "openai-agents",
            "prism_openai_agents",
            "0.3.3",
            "0.30.0",
            ("openai.agents", "openai-agents", "agents"),
        ),
        Library("langchain-core", "prism_langchain", "0.3.77", "1.9.7", ("langchain", "langchain_*")),
        Library("langgraph", "prism_langgraph", "0.6.8", "1.3.6", ("langgraph", "langgraph_*")),
        Library(
            "pydantic-ai-slim", "prism_pydantic_ai", "1.0.12", "2.84.0", ("pydantic_ai", "pydantic_graph")
        ),
        Library("mcp", "prism_mcp", "1.15.0", "2.4.1", ("mcp", "fastmcp", "FastMCP")),
        Library("claude-agent-sdk", "prism_claude_agent_sdk", "0.0.23", "0.2.205", ("claude_agent_sdk",)),
        Library("google-genai", "prism_google_genai", "1.40.0", "3.12.0", ("google_genai", "google.genai")),
        Library("litellm", "prism_litellm", "1.77.5", "1.115.1", ("LiteLLM*", "litellm")),
        Library("llama-index-core", "prism_llama_index", "0.14.3", "0.14.26", ("llama_index", "workflows")),
        Library("chromadb", "prism_chromadb", "1.1.0", "1.5.9", ("chromadb",)),
        Library("qdrant-client", "prism_qdrant", "1.15.1", "1.21.0", ("qdrant_client",)),
        Library(
            "sentence-transformers",
            "prism_sentence_transformers",
            "5.1.0",
            "6.3.0",
            ("sentence_transformers",),
        ),
    )
}


class Framework(NamedTuple):
    """One whose spans come from itself or from another's instrumentor, and pass through our pipeline."""

    # As pip names it.
    name: str
    floor: str
    newest: str
    # The package that traces it. None if it makes spans of its own.
    instrumentor: str | None
    loggers: tuple[str, ...]
    # How the names of its tracers and meters begin.
    scopes: tuple[str, ...]
    # The variable without which its agents make no spans.
    switch: str | None = None


def _openinference(name: str, floor: str, newest: str, module: str, *loggers: str) -> Framework:
    package = f"openinference-instrumentation-{module.replace('_', '-')}"
    return Framework(name, floor, newest, package, loggers, (f"openinference.instrumentation.{module}",))


FRAMEWORKS = {
    framework.name: framework
    for framework in (
        Framework(
            "google-adk", "1.15.1", "2.17.1", None, ("google_adk", "google.adk"), ("gcp.vertex.agent",)
        ),
        Framework("strands-agents", "1.10.0", "1.70.0", None, ("strands", "strands_*"), ("strands.",)),
        Framework(
            "agent-framework-core",
            "1.0.0b251001",
            "1.26.0",
            None,
            ("agent_framework*",),
            ("agent_framework",),
        ),
        Framework(
            "semantic-kernel",
            "1.37.0",
            "1.45.0",
            None,
            ("semantic_kernel",),
            ("semantic_kernel.",),
            "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS",
        ),
        Framework("autogen-core", "0.7.5", "0.7.5", None, ("autogen_core",), ("autogen-core",)),
        _openinference("smolagents", "1.22.0", "1.26.0", "smolagents", "smolagents"),
        _openinference("dspy", "3.0.3", "3.5.1", "dspy", "dspy"),
        _openinference("haystack-ai", "2.18.1", "3.4.1", "haystack", "haystack", "haystack_*"),
        _openinference("agno", "2.1.0", "3.1.10", "agno", "agno", "agno-*"),
        _openinference("autogen-agentchat", "0.7.5", "0.7.5", "autogen_agentchat", "autogen_*"),
    )
}
# Our integrations for what a framework's instrumentor leaves out.
SUPPLEMENTS = {
    row.name: Library(row.name, entry_point, row.floor, row.newest, row.loggers)
    for row, entry_point in (
        (FRAMEWORKS["dspy"], "prism_dspy"),
        (FRAMEWORKS["haystack-ai"], "prism_haystack"),
    )
}

# Model clients and agent frameworks that we do not trace, so that `doctor` can name them.
UNTRACED = (
    *("ai21", "azure-ai-inference", "cerebras-cloud-sdk", "dashscope", "fireworks-ai"),
    *("google-generativeai", "ibm-watsonx-ai", "replicate", "together"),
    *("voyageai", "writer-sdk", "xai-sdk"),
    *("ag2", "beeai-framework", "camel-ai", "letta", "livekit-agents", "pyautogen"),
)
