"""The routes about runs."""

import math

from starlette.exceptions import HTTPException
from starlette.requests import Request

from opentelemetry_prism.store.listing import DEFAULT_LISTED, MAX_LISTED
from opentelemetry_prism.store.search import RunLookupError
from opentelemetry_prism.timeline import documents
from opentelemetry_prism.timeline.journal import Journal
from opentelemetry_prism.ui.queries import filters, flag, limit, number


def on_disk(journal: Journal | None) -> Journal:
    if journal is None:
        raise HTTPException(400, "OTEL_PRISM_DIR keeps the journal in memory, where runs are not listed.")
    return journal


def _runs(journal: Journal | None, request: Request) -> object:
    listing = on_disk(journal).runs(
        sort=request.query_params.get("sort") or "started",
        limit=limit(request, DEFAULT_LISTED, MAX_LISTED),
        offset=math.floor(number(request, "offset") or 0),
        **filters(request),
    )
    return listing.to_dict()


def _stats(journal: Journal | None, request: Request) -> object:
    by, compare = request.query_params.get("by", ""), flag(request, "compare")
    return on_disk(journal).stats(by, compare=compare, **filters(request)).to_dict()


def _run(journal: Journal | None, request: Request) -> object:
    try:
        return documents.run_document(on_disk(journal)._find(request.path_params["id"]))
    except RunLookupError as error:
        raise HTTPException(404, str(error)) from error


RUN_ROUTES = {"runs": _runs, "runs/{id:path}": _run, "stats": _stats}
