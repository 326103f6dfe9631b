"""The routes. Each answers what the command of the same name prints."""

import functools
import os
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import cast

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response, StreamingResponse
from starlette.routing import Mount, Route

from opentelemetry_prism import settings, timeline
from opentelemetry_prism.export.dump import dump
from opentelemetry_prism.journal.reader import read_spans
from opentelemetry_prism.store.catching_up import Progress
from opentelemetry_prism.store.filters import QuestionError
from opentelemetry_prism.store.search import RunLookupError
from opentelemetry_prism.timeline.journal import Journal
from opentelemetry_prism.timeline.shapes import VERSION, Alerts, Window
from opentelemetry_prism.timeline.windows import DEFAULT_WINDOW_MS, WindowError, bounds
from opentelemetry_prism.ui import assets
from opentelemetry_prism.ui.access import Access, ReadOnly
from opentelemetry_prism.ui.queries import flag, number
from opentelemetry_prism.ui.runs import RUN_ROUTES, on_disk
from opentelemetry_prism.ui.trajectories import Trajectories

_MAX_TRACKERS = 32


class _Timeline:
    def __init__(self, journal: Journal | None) -> None:
        self._journal = journal
        # One for each length of window, or two readers would open and resolve each other's alerts.
        self._tracker = functools.lru_cache(_MAX_TRACKERS)(lambda _: timeline.AlertTracker())
        # It is only ever given the default window up to now, so no reader's range can move it.
        self._present = timeline.AlertTracker()
        self._folding = threading.Lock()

    def window(self, request: Request) -> Window:
        return timeline.window(self._journal, *_range(request))

    def health(self, request: Request) -> object:
        return timeline.health(self.window(request))

    def alerts(self, request: Request) -> Alerts:
        with self._folding:
            window = self.window(request)
            return self._tracker(window["window_ms"]).update(window)

    def digest(self, request: Request) -> object:
        markdown = timeline.digest(self.window(request), request.query_params.get("title"))
        return {"version": VERSION, "markdown": markdown}

    def panel(self, request: Request) -> dict[str, object]:
        length, to = _range(request)
        with self._folding:
            window = self.window(request)
            now = window if (length, to) == (DEFAULT_WINDOW_MS, None) else timeline.window(self._journal)
            tracker = self._tracker(window["window_ms"]) if to is None else timeline.AlertTracker()
            alerts, present = tracker.update(window), self._present.update(now)
        return {
            "version": VERSION,
            "window": window,
            "health": timeline.health(window),
            "alerts": alerts,
            "present": {"to_ms": now["to_ms"], "window_ms": now["window_ms"], "alerts": present},
        }

    def export(self, request: Request) -> Response:
        query = request.query_params
        spans = read_spans(on_disk(self._journal).directory)
        pieces = dump(
            spans,
            names=flag(request, "names") or settings.load().export_names,
            service_name=query.get("service_name"),
            between=bounds(*_range(request)) if "window_ms" in query or "to" in query else None,
        )
        return StreamingResponse(pieces, media_type="application/json")


def build(
    directory: str | os.PathLike[str] | None,
    access: Access,
    trajectories: Path | None,
    progress: Progress | None = None,
) -> Starlette:
    in_memory = directory is None and settings.load().directory is None
    journal = None if in_memory else replace(timeline.open_journal(directory), progress=progress)
    source, recorded = _Timeline(journal), Trajectories(trajectories)
    remedy = {"token_remedy": access.remedy} if access.remedy else {}
    serves = {"trajectories": trajectories is not None}

    def api(path: str, answer: Callable[[Request], object], *, content: bool = False) -> Route:
        def endpoint(request: Request) -> Response:
            access.check(request, content=content)
            result = answer(request)
            return result if isinstance(result, Response) else JSONResponse(result)

        return Route(f"/api/{path}", endpoint)

    def page(request: Request) -> Response:
        access.check_host(request)  # It holds no data, and must load before it can send a token.
        return FileResponse(assets.FOLDER / "index.html", media_type="text/html")

    def refuse(request: Request, error: Exception) -> Response:
        return JSONResponse({"error": cast(HTTPException, error).detail} | remedy, 401)

    routes = [
        Route("/", page),
        Mount("/static", assets.Assets(directory=assets.FOLDER)),
        api("panel", lambda request: source.panel(request) | serves),
        *(
            api(f"timeline/{name}", getattr(source, name))
            for name in ("window", "health", "alerts", "digest", "export")
        ),
        *(api(path, functools.partial(answer, journal)) for path, answer in RUN_ROUTES.items()),
        api("trajectories", recorded.runs, content=True),
        api("trajectories/{id:path}", recorded.run, content=True),
        api("panel/trajectory", recorded.card, content=True),
        api("panel/recorded", recorded.recorded, content=True),
    ]
    handlers = dict.fromkeys((HTTPException, QuestionError, RunLookupError, WindowError, OSError), _explain)
    return Starlette(
        routes=routes, middleware=[Middleware(ReadOnly)], exception_handlers={**handlers, 401: refuse}
    )


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, OSError):
        return JSONResponse({"error": f"A file cannot be read: {error.strerror}."}, 500)
    return JSONResponse({"error": str(error)}, 404 if isinstance(error, RunLookupError) else 400)


def _range(request: Request) -> tuple[float, float | None]:
    length = number(request, "window_ms")
    return DEFAULT_WINDOW_MS if length is None else length, number(request, "to")
