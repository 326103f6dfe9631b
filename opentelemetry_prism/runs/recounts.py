"""An import puts a stored call's fuller counts on a span beneath it. People are shown the two as one."""

from dataclasses import replace

from opentelemetry_prism.conventions import IMPORTED, OTHER_CHARGES, UNTIMED
from opentelemetry_prism.model.dialects import Kind
from opentelemetry_prism.runs.roots import Run
from opentelemetry_prism.runs.trees import Node, walk


def merge_recounts(run: Run) -> None:
    """The call keeps its ids and times, and takes the newest counts."""
    for node, _ in walk(run.roots):
        while node.span.operation.kind is Kind.MODEL and (recount := _recount(node)):
            kept = {key: x for key, x in node.span.attributes.items() if key != OTHER_CHARGES}
            new = {key: x for key, x in recount.span.attributes.items() if key not in (IMPORTED, UNTIMED)}
            node.span = replace(node.span, attributes=kept | new)
            node.children.remove(recount)
            node.children += recount.children


def _recount(call: Node) -> Node | None:
    inner = (child for child in call.children if child.span.operation.kind is Kind.MODEL)
    return next((child for child in inner if child.span.attributes.get(IMPORTED)), None)
