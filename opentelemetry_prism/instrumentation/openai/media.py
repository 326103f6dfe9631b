"""The content blocks of chat completions and Responses, as parts."""

from opentelemetry_prism.instrumentation.clients import parts
from opentelemetry_prism.instrumentation.clients.reader import Json, fields

_ADDRESSED = {"image_url": "image", "input_image": "image", "audio_url": "audio", "video_url": "video"}
_AUDIO_TYPES = {"wav": "audio/wav", "mp3": "audio/mpeg"}


def part(block: Json) -> Json:
    kind = str(block.get("type"))
    if modality := _ADDRESSED.get(kind):
        given = block.get(f"{modality}_url")
        if address := given if isinstance(given, str) else fields(given).get("url"):
            return parts.uri(modality, None, address)
        return parts.file(modality, None, block.get("file_id"))
    if kind == "input_audio":
        audio = fields(block.get("input_audio")) or block
        return parts.blob("audio", _AUDIO_TYPES.get(str(audio.get("format"))), audio.get("data"))
    if kind == "document_url":  # Mistral
        return parts.uri(None, None, block.get(kind))
    if kind == "thinking":
        return parts.text(thought(block), "reasoning")
    if kind in ("file", "input_file"):
        return _document(fields(block.get("file")) or block)
    return parts.block(block)


def thought(block: Json) -> str:
    """Cohere's is a string, and Mistral's a list of blocks."""
    pieces = (each.get("content") for each in parts.of(block.get("thinking")))
    return "".join(piece for piece in pieces if isinstance(piece, str))


def _document(file: Json) -> Json:
    given = file.get("file_data") or file.get("file_url")
    if not isinstance(given, str):
        return parts.file(None, None, file.get("file_id"))
    # No base64 has a colon.
    return parts.uri(None, None, given) if ":" in given[:16] else parts.blob(None, None, given)
