import mimetypes

import requests

from opentelemetry_prism.ui import assets
from tests.ui.test_routes import mounted


def test_media_types_are_ours_whatever_the_system_says(monkeypatch):
    mimetypes.init()
    files = {path.suffix: path.relative_to(assets.FOLDER) for path in assets.FOLDER.rglob("*.*")}
    for suffix in files:
        monkeypatch.setitem(mimetypes.types_map, suffix, "text/plain")
    assert mimetypes.guess_type("main.js")[0] == "text/plain"
    with mounted() as url:
        addresses = {suffix: f"{url}static/{path.as_posix()}" for suffix, path in files.items()} | {"": url}
        served = {key: requests.get(address).headers["content-type"] for key, address in addresses.items()}
    assert {key: value.partition(";")[0] for key, value in served.items()} == {
        "": "text/html",
        ".css": "text/css",
        ".html": "text/html",
        ".js": "text/javascript",
        ".svg": "image/svg+xml",
    }
