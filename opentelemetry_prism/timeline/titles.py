"""What to call a lane in front of a person."""

from collections.abc import Callable

from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.store.lanes import YOU, is_workflow
from opentelemetry_prism.timeline.shapes import Window


def titles(window: Window) -> Callable[[str], str]:
    """From a lane's id to its name, with any label. Cleaned again, since a window may come from anywhere."""
    labels = {lane["id"]: lane.get("label", "") for lane in window["lanes"]}

    def title(lane: str) -> str:
        name = "You" if lane == YOU else clean_label(lane.partition(":")[2]) or "Removed agent"
        remark = "workflow" if is_workflow(lane) else clean_label(labels.get(lane, ""))
        return name if remark in ("", name) else f"{name} ({remark})"

    return title
