"""Who is behind an `openai` client. An unknown server counts as `openai`, whose API it speaks."""

import functools
from fnmatch import fnmatchcase

from opentelemetry_prism.tracing import contexts

_HOSTS = {
    "*.openai.azure.com": "azure.ai.openai",
    "*.openai.azure.us": "azure.ai.openai",
    "*.openai.azure.cn": "azure.ai.openai",
    "*.cognitiveservices.azure.com": "azure.ai.openai",
    "*.api.cognitive.microsoft.com": "azure.ai.openai",
    "*.azure-api.net": "azure.ai.openai",
    "*.ai.azure.com": "azure.ai.inference",
    "bedrock*.amazonaws.com": "aws.bedrock",
    "*.bedrock*.vpce.amazonaws.com": "aws.bedrock",
    "bedrock*.api.aws": "aws.bedrock",
    "generativelanguage.googleapis.com": "gcp.gemini",
    "*aiplatform.googleapis.com": "gcp.vertex_ai",
    "aiplatform.*.rep.googleapis.com": "gcp.vertex_ai",
    "api.anthropic.com": "anthropic",
    "api.cohere.ai": "cohere",
    "api.cohere.com": "cohere",
    "api.deepseek.com": "deepseek",
    "api.groq.com": "groq",
    "api.mistral.ai": "mistral_ai",
    "api.perplexity.ai": "perplexity",
    "api.x.ai": "x_ai",
    "*.api.x.ai": "x_ai",
    "codestral.mistral.ai": "mistral_ai",
    "openrouter.ai": "openrouter",
    "*.openrouter.ai": "openrouter",
    "api.arcee.ai": "arcee",
    "api.avian.io": "avian",
    "inference.baseten.co": "baseten",
    "api.cerebras.ai": "cerebras",
    "api.cloudflare.com": "cloudflare",
    "dashscope*.aliyuncs.com": "dashscope",
    "*.databricks.com": "databricks",
    "*.azuredatabricks.net": "databricks",
    "api.deepinfra.com": "deepinfra",
    "api.doubleword.ai": "doubleword",
    "api.fireworks.ai": "fireworks",
    "api.githubcopilot.com": "github-copilot",
    "router.huggingface.co": "huggingface",
    "api.meta.ai": "meta",
    "api.minimax.io": "minimax",
    "api.minimax.com": "minimax",
    "api.minimaxi.com": "minimax",
    "*.modal.run": "modal",
    "*.modal.direct": "modal",
    "api.moonshot.ai": "moonshot_ai",
    "api.moonshot.cn": "moonshot_ai",
    "api.novita.ai": "novita",
    "integrate.api.nvidia.com": "nvidia",
    "*.ai.cloud.ovh.net": "ovhcloud",
    "api.quicksilverpro.io": "quicksilverpro",
    "api.sambanova.ai": "sambanova",
    "api.together.xyz": "together",
    "api.together.ai": "together",
    "api.voyageai.com": "voyageai",
    "api.z.ai": "zai",
    "open.bigmodel.cn": "zhipuai",
}
_CLIENTS = {
    "BaseAzureClient": "azure.ai.openai",
    "BedrockOpenAI": "aws.bedrock",
    "AsyncBedrockOpenAI": "aws.bedrock",
}
_CLOUDS = ("aws.bedrock", "azure.ai.inference", "azure.ai.openai", "gcp.vertex_ai")


def provider_name(client: type, host: str) -> str:
    if known := _known(client, host):
        return known
    # LiteLLM knows which cloud is behind a gateway, though it may call it with a plain client.
    routed: str = getattr(contexts.current().get(contexts.FALLBACK), "routed_to", "")
    return routed if routed in _CLOUDS else "openai"


@functools.lru_cache(maxsize=256)
def _known(client: type, host: str) -> str | None:
    names = [_CLIENTS[kind.__name__] for kind in client.__mro__ if kind.__name__ in _CLIENTS]
    names += [name for pattern, name in _HOSTS.items() if fnmatchcase(host, pattern)]
    return names[0] if names else None
