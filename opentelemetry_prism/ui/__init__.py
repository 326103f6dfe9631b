"""The web panel. It needs the `ui` extra."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from opentelemetry_prism.guard import warn
from opentelemetry_prism.ui import extra

if TYPE_CHECKING:
    from starlette.applications import Starlette

__all__ = ["create_app"]


def create_app(
    directory: str | os.PathLike[str] | None = None,
    *,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
    trajectories: str | os.PathLike[str] | None = None,
) -> "Starlette":
    """The panel as an ASGI app, which can be mounted at any path.

    It answers under the name `localhost`, and those in `allowed_hosts`. A request that comes from another
    machine or through a proxy needs `token`, and is refused if there is none. Trajectories are served only
    from the file that `trajectories` names, and always need the token.
    """
    with extra.required():
        from opentelemetry_prism.ui.access import Access
        from opentelemetry_prism.ui.routes import build
    if trajectories and not token:
        warn("create_app() was given trajectories= and no token=, so every request for them is refused.")
    access = Access(token, allowed_hosts, mounted=True)
    return build(directory, access, Path(trajectories) if trajectories else None)
