"""The filter for spans that were received or imported."""

from opentelemetry.util.types import AnyValue

from opentelemetry_prism.privacy.dialects import COMMAND_LINE
from opentelemetry_prism.privacy.filter import Attributes, GenAIAttributeFilter


class OutsideFilter(GenAIAttributeFilter):
    """Their resources lose the command line too, unless content is on."""

    def mask_attributes(self, attributes: Attributes) -> dict[str, AnyValue]:
        masked = super().mask_attributes(attributes)
        return {
            key: x for key, x in masked.items() if self._content_on_spans or not COMMAND_LINE.fullmatch(key)
        }
