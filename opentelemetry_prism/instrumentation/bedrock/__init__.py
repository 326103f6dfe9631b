"""Amazon Bedrock, through `boto3` and `aiobotocore`."""

from types import MappingProxyType

from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import LIBRARIES


class BedrockInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["botocore"]
    hooks = MappingProxyType(
        {
            "botocore.client": f"{__name__}.hooks",
            "opentelemetry.instrumentation.botocore.extensions": f"{__name__}.official",
        }
    )


class AioBedrockInstrumentor(LibraryInstrumentor):
    library = LIBRARIES["aiobotocore"]
    hooks = MappingProxyType({"aiobotocore.client": f"{__name__}.async_hooks"})
