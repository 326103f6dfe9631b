"""What to call a lane in front of a person."""

from collections.abc import Callable

from opentelemetry_prism.privacy.labels import clean_label
from opentelemetry_prism.timeline.shapes import Window


def titles(window: Window) -> Callable[[str], str]:
    """From a lane's id to its label or name. Cleaned again, since a window may come from anywhere."""
    listed = {lane["id"]: lane.get("label", lane["name"]) for lane in window["lanes"]}
    return lambda lane: clean_label(listed.get(lane) or lane.partition(":")[2]) or "Removed agent"
