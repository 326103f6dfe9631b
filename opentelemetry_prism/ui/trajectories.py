"""The routes that give content. `runs` and `run` answer what the commands print. The rest serve the page."""

from pathlib import Path

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from opentelemetry_prism.trajectories import documents, fields, format
from opentelemetry_prism.trajectories.filters import Filter
from opentelemetry_prism.trajectories.index import Index
from opentelemetry_prism.ui import markdown
from opentelemetry_prism.ui.queries import flag, limit, number

_MAX_LIMIT = 1000
_OFF = "This panel serves no trajectories. Start it with --trajectories FILE, or mount it with trajectories=."


class Trajectories:
    def __init__(self, path: Path | None) -> None:
        self._index = None if path is None else Index(path.expanduser().absolute())

    def runs(self, request: Request) -> Response:
        query = request.query_params
        if (offset := number(request, "offset") or 0) < 0:
            raise HTTPException(400, "offset is from 0.")
        wanted = Filter(
            **{name: query.getlist(name) for name in ("repo", "backend", "role", "stage", "status")},
            issue=query.get("issue"),
            text=query.get("text"),
            hide_fixtures=flag(request, "hide_fixtures"),
        )
        page = limit(request, documents.DEFAULT_LIMIT, _MAX_LIMIT), int(offset)
        return _json(documents.listing(self._on(), wanted, *page, choices=flag(request, "choices")))

    def run(self, request: Request) -> Response:
        return _json(self._find(request, request.path_params["id"]))

    def card(self, request: Request) -> Response:
        """The id is in the query, since a browser would rewrite a path such as `..`."""
        record = self._find(request, request.query_params.get("run_id", ""))
        card = {"version": documents.VERSION, "record": record, **documents.facts(record)}
        if "output" in record:
            card["markdown"] = markdown.tree(record["output"])
        if "trace_id" in record:
            made_up = record["run_id"].startswith(fields.MADE_UP_ID)
            card["waterfall"] = record["trace_id" if made_up else "run_id"]
        return _json(card)

    def recorded(self, request: Request) -> Response:
        """For a waterfall, which asks at each poll and must not draw a 404 each time."""
        found = documents.recorded(self._on(), request.query_params.get("run_id", ""))
        return _json({"version": documents.VERSION, "recorded": found})

    def _find(self, request: Request, reference: str) -> format.Record:
        try:
            return documents.find(self._on(), reference, request.query_params.get("trace_id"))
        except documents.RunLookupError as error:
            raise HTTPException(404, str(error)) from error

    def _on(self) -> Index:
        if self._index is None:
            raise HTTPException(404, _OFF)
        return self._index


def _json(document: object) -> Response:
    """Starlette's own encoder fails on a lone surrogate, which a record may hold."""
    return Response(format.encode(document), media_type="application/json")
