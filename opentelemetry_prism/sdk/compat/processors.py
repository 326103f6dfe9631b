"""Looking inside the app's span processors."""


def exporter_of(processor: object) -> object:
    """None if it has none. SDK 1.34.0's batch processor has no public name for it."""
    inner = getattr(processor, "_batch_processor", None)
    return getattr(processor, "span_exporter", None) or getattr(inner, "_exporter", None)
