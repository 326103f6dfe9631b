"""From a model's id, however it is prefixed or suffixed, to its entry in genai-prices' table."""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

# The conventions' and LiteLLM's provider names, where genai-prices spells them otherwise.
_PROVIDERS = {
    "moonshot_ai": "moonshotai",
    "moonshot": "moonshotai",
    "together_ai": "together",
    "fireworks_ai": "fireworks",
    **dict.fromkeys(("aws.bedrock", "bedrock", "bedrock_converse", "amazon_bedrock"), "aws"),
    **dict.fromkeys(("mistral_ai", "mistralai"), "mistral"),
    **dict.fromkeys(("x_ai", "xai"), "x-ai"),
    **dict.fromkeys(("azure.ai.openai", "azure.ai.inference", "az.ai.openai", "az.ai.inference"), "azure"),
    **dict.fromkeys(("gcp.gemini", "gcp.gen_ai", "gcp.vertex_ai", "gemini", "vertex_ai"), "google"),
}
_REGIONS = r"(?:global|us-gov|us|eu|apac|au|jp|ca|in)\."
_REGION = re.compile(f"^{_REGIONS}")
_BEDROCK = re.compile(rf"^arn:aws[\w-]*:bedrock:|^{_REGIONS}\w+\.|^anthropic\.")
# What stands before the name in an ARN, a LiteLLM route to Bedrock and a Google resource name.
_PATH = re.compile(
    r"^arn:aws[\w-]*:bedrock:[^/]*:(?:foundation-model|inference-profile)/"
    r"|^(?:converse|invoke)/"
    r"|^(?:projects/[^/]+/locations/[^/]+/)?(?:publishers/[^/]+/)?models/"
)
_CONTEXT_WINDOW = re.compile(r"\[\d+[km]\]$")
_DATE = r"[-@](?:\d{8}|\d{4}-\d\d-\d\d|latest|default|00\d)"
_RELEASE = re.compile(rf"(?:-v\d+(?=@))?(?:{_DATE})?(?:-v\d+:\d+)?$")
_BEDROCK_VERSION = re.compile(r"-v(\d+)(?::\d+)?$")
_FINE_TUNE = re.compile(r"^(ft:[^:]+):.*")


def billed_model(asked: str | None, answered: str | None) -> str | None:
    """The model that answered is the one billed: the one asked for may be an alias or a deployment.

    Bedrock's replies leave out the region prefix, on which the price depends.
    """
    if (
        asked
        and answered
        and asked != answered
        and answered in asked
        and _BEDROCK.search(asked.rpartition("/")[2])
    ):
        return asked
    return answered or asked


def without_release(model: str) -> str:
    return _RELEASE.sub("", _CONTEXT_WINDOW.sub("", model), count=1)


@functools.lru_cache(maxsize=1024)
def find_model(provider: str | None, model: str) -> "tuple[ModelInfo, bool] | None":
    """The entry, and whether it is the seller's own and not that of the model's maker."""
    from genai_prices.data_snapshot import get_snapshot

    for seller_id, name in _readings(provider and _seller(provider), _CONTEXT_WINDOW.sub("", model.lower())):
        try:
            seller, listed = get_snapshot().find_provider_model(name, None, seller_id, None)
        except LookupError:
            continue
        if seller_id in (None, seller.id) and _is_named(listed, name, on_bedrock=seller.id == "aws"):
            return listed, any(listed is own for own in seller.models)
    return None


def _seller(provider: str) -> str:
    return _PROVIDERS.get(provider.lower(), provider.lower())


def _readings(seller: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    """The sellers and names that an id may stand for, the most literal first."""
    if seller in ("litellm", "gateway"):  # The second is the Vercel AI SDK's default.
        seller = None
    name = _PATH.sub("", model)
    yield "aws" if seller in (None, "anthropic") and _BEDROCK.search(name) else seller, name
    # An unknown host counts as `openai`. Nobody can host these models, so it is a gateway to their maker.
    if seller == "openai" and name.startswith(("grok-", "gemini-", "claude-")):
        yield None, name
    if "@" in name:
        yield seller, name.replace("@", "-")
        yield seller, without_release(name)
    # Bedrock's OpenAI-compatible endpoint names these without their only version.
    if seller == "aws" and name.startswith("openai.gpt-oss-"):
        yield seller, f"{name}-1:0"
    prefix, _, rest = name.partition("/")
    # Vertex AI puts the maker before an open model that it serves.
    if seller == "google" and rest.endswith("-maas"):
        yield seller, rest
    if rest and seller in (None, _seller(prefix)):
        yield from _readings(_seller(prefix), rest)


def _is_named(listed: "ModelInfo", name: str, *, on_bedrock: bool) -> bool:
    """The table also matches parts of names, which would give a new model an older one's price."""
    spellings = {name, _REGION.sub("", name), _FINE_TUNE.sub(r"\1", name)}
    if listed.id.lower() in spellings or _names(listed.match, spellings):
        return True
    if on_bedrock and (version := _BEDROCK_VERSION.search(name)):
        listed_version = _BEDROCK_VERSION.search(listed.id)
        if listed_version and listed_version[1] != version[1] and not re.search(_DATE, name):
            return False
        spellings |= {_BEDROCK_VERSION.sub("", spelling) for spelling in spellings}
    spellings |= set(map(without_release, spellings))
    return listed.id.lower() in spellings or _names(listed.match, spellings)


def _names(clause: object, spellings: set[str]) -> bool:
    from genai_prices import types

    match clause:
        case types.ClauseOr(or_=clauses):
            return any(_names(inner, spellings) for inner in clauses)
        case types.ClauseRegex(regex=pattern):
            return any(re.fullmatch(pattern, spelling) for spelling in spellings)
        case (
            types.ClauseEquals(equals=name)
            | types.ClauseStartsWith(starts_with=name)
            | types.ClauseContains(contains=name)
        ):
            return name.lower() in spellings
    return False
