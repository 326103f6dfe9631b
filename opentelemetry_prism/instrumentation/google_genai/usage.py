"""What a Gemini reply says was billed: its `usageMetadata`, and the grounding of its candidates."""

import re

from opentelemetry_prism import conventions as c
from opentelemetry_prism.instrumentation.clients.reader import Json, Usage, entries, fields
from opentelemetry_prism.tracing.values import count, identifier, text

_INPUT = (c.TEXT_INPUT_TOKENS, c.IMAGE_INPUT_TOKENS, c.AUDIO_INPUT_TOKENS, c.VIDEO_INPUT_TOKENS)
_OUTPUT = (c.TEXT_OUTPUT_TOKENS, c.IMAGE_OUTPUT_TOKENS, c.AUDIO_OUTPUT_TOKENS, c.VIDEO_OUTPUT_TOKENS)
_CACHED = (
    c.TEXT_CACHE_READ_TOKENS,
    c.IMAGE_CACHE_READ_TOKENS,
    c.AUDIO_CACHE_READ_TOKENS,
    c.VIDEO_CACHE_READ_TOKENS,
)
_DETAILS = {
    "promptTokensDetails": _INPUT,
    "toolUsePromptTokensDetails": _INPUT,
    "candidatesTokensDetails": _OUTPUT,
    "cacheTokensDetails": _CACHED,
}
# Places in the tuples above. A document's pages are billed as images.
_MODALITIES = {
    None: 0,
    "MODALITY_UNSPECIFIED": 0,
    "TEXT": 0,
    "IMAGE": 1,
    "DOCUMENT": 1,
    "AUDIO": 2,
    "VIDEO": 3,
}
# Before Gemini 3, a grounded prompt is billed as one search however many queries it makes.
_BILLED_BY_PROMPT = re.compile(r"gemini-(live-)?[12]\.")


def totals(usage: Json, *, is_final: bool) -> Usage:
    given, results = count(usage.get("promptTokenCount")), count(usage.get("toolUsePromptTokenCount"))
    answer, thoughts = count(usage.get("candidatesTokenCount")), count(usage.get("thoughtsTokenCount"))
    # Gemini counts hosted tools' results apart from the prompt, and thoughts apart from the answer.
    whole_input = given if results is None else results + (given or 0)
    output = answer if thoughts is None else thoughts + (answer or 0)
    if output is None and is_final and whole_input and count(usage.get("totalTokenCount")) == whole_input:
        output = 0  # Its JSON leaves out a zero.
    return Usage(whole_input, output, count(usage.get("cachedContentTokenCount")), None, thoughts)


def details(usage: Json) -> dict[str, object]:
    """The counts by modality, and the tier, which Vertex AI calls the traffic type."""
    counts: dict[str, int] = {}
    for field, attributes in _DETAILS.items():
        for entry in map(fields, entries(usage[field]) if field in usage else ()):
            place = _MODALITIES.get(text(entry.get("modality")))
            if place is not None and (tokens := count(entry.get("tokenCount"))):
                counts[attributes[place]] = counts.get(attributes[place], 0) + tokens
    for field in ("trafficType", "serviceTier"):
        if (tier := identifier(usage.get(field))) and not tier.lower().endswith("unspecified"):
            return {**counts, c.SERVICE_TIER: tier.lower()}
    return {**counts}


class Grounding:
    """A stream may repeat a query in several chunks."""

    def __init__(self) -> None:
        self._queries: set[tuple[str, str]] = set()
        self._charges: set[str] = set()

    def read(self, metadata: Json) -> None:
        for kind in ("webSearchQueries", "imageSearchQueries"):
            self._queries.update((kind, each) for each in entries(metadata.get(kind)) if text(each))
        if any("maps" in fields(source) for source in entries(metadata.get("groundingChunks"))):
            self._charges.add("google_maps")
        if metadata.get("retrievalQueries"):
            self._charges.add("retrieval")

    def attributes(self, model: str | None) -> dict[str, object]:
        searches = len(self._queries)
        if searches and _BILLED_BY_PROMPT.search(model or ""):
            searches = 1
        return {c.WEB_SEARCHES: searches or None, c.OTHER_CHARGES: tuple(sorted(self._charges)) or None}
