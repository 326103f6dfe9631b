from tests.timeline.conftest import team  # noqa: F401
