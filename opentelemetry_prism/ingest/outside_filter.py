"""The filter for spans that were received or imported."""

import functools
from typing import Any

from opentelemetry.util.types import AnyValue

from opentelemetry_prism.privacy.dialects import COMMAND_LINE
from opentelemetry_prism.privacy.filter import Attributes, GenAIAttributeFilter

_MANY_KEYS = 2048


class OutsideFilter(GenAIAttributeFilter):
    """Their resources lose the command line too, unless content is on."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        # A cached plan keeps its keys, and these spans have passed no SDK's limit on their number.
        usual, large = self._plan, functools.lru_cache(2)(self._make_plan)

        def plan(keys: tuple[str, ...], *rest: Any) -> Any:
            return (usual if len(keys) < _MANY_KEYS else large)(keys, *rest)

        self._plan = plan  # type: ignore[assignment]

    def mask_attributes(self, attributes: Attributes) -> dict[str, AnyValue]:
        masked = super().mask_attributes(attributes)
        return {
            key: x for key, x in masked.items() if self._content_on_spans or not COMMAND_LINE.fullmatch(key)
        }
