"""The routes about runs. Those under panel/ are the page's own."""

import math
import sqlite3

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from opentelemetry_prism.model.records import VERSION
from opentelemetry_prism.store import outlines
from opentelemetry_prism.store.listing import DEFAULT_LISTED, MAX_LISTED, choices
from opentelemetry_prism.store.search import RunLookupError
from opentelemetry_prism.store.segments import Files
from opentelemetry_prism.timeline import documents
from opentelemetry_prism.timeline.journal import Journal
from opentelemetry_prism.ui.queries import filters, flag, limit, number
from opentelemetry_prism.ui.spending import spending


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
    return listing.to_dict() | (
        {"choices": on_disk(journal)._ask(choices)} if flag(request, "choices") else {}
    )


def _stats(journal: Journal | None, request: Request) -> object:
    by, compare = request.query_params.get("by", ""), flag(request, "compare")
    return on_disk(journal).stats(by, compare=compare, **filters(request)).to_dict()


def _run(journal: Journal | None, request: Request) -> object:
    return documents.run_document(on_disk(journal)._find(request.path_params["id"]))


def _outline(journal: Journal | None, request: Request) -> object:
    reference, seen = request.query_params.get("run", ""), request.query_params.get("seen")
    most = limit(request, 0, MAX_LISTED) or None
    text = on_disk(journal)._ask_of_run(
        reference, lambda db, run: outlines.outline(db, run, reference, most, seen)
    )
    return Response(text, media_type="application/json")


def _span(journal: Journal | None, request: Request) -> object:
    reference, span_id = (request.query_params.get(name, "") for name in ("run", "span"))

    def answer(db: sqlite3.Connection, run: int) -> dict[str, object]:
        if span := outlines.load_span(db, Files(db, on_disk(journal).directory), run, span_id):
            return documents.span_document(span) | {"version": VERSION}
        raise RunLookupError(f"This run has no span {span_id!r}.")

    return on_disk(journal)._ask_of_run(reference, answer)


def _spending(journal: Journal | None, request: Request) -> object:
    return spending(on_disk(journal), request.query_params.get("by") or "model", filters(request))


RUN_ROUTES = {
    "runs": _runs,
    "runs/{id:path}": _run,
    "stats": _stats,
    "panel/outline": _outline,
    "panel/span": _span,
    "panel/spending": _spending,
}
