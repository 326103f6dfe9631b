"""A `service.instance.id` for each process, without which their metrics overwrite each other at the backend.

The SDK makes one from 1.43, and a new one in a forked child from 1.44.
"""

import os
from typing import Any

from opentelemetry.sdk.resources import SERVICE_INSTANCE_ID, Resource


def identified(resource: Resource) -> Resource:
    return resource if SERVICE_INSTANCE_ID in resource.attributes else _with_new_id(resource)


def renew_after_fork(meter_provider: Any) -> None:
    if hasattr(meter_provider, "_handle_fork") or not hasattr(os, "register_at_fork"):
        return
    config = meter_provider._sdk_config

    def renew() -> None:
        config.resource = _with_new_id(config.resource)

    os.register_at_fork(after_in_child=renew)


def _with_new_id(resource: Resource) -> Resource:
    import uuid

    return resource.merge(Resource({SERVICE_INSTANCE_ID: str(uuid.uuid4())}))
