import re

from tests.export.test_end_to_end import leave_backlog
from tests.support.processes import otel_prism, otel_prism_json


def test_a_url_is_named_once_over_the_destinations_that_differ_by_header(receiver):
    for tenant in ("one", "two"):
        leave_backlog(receiver, OTEL_EXPORTER_OTLP_HEADERS=f"x-tenant={tenant}")
    now = {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url, "OTEL_EXPORTER_OTLP_HEADERS": "x-tenant=one"}
    destinations = otel_prism_json("status", **now)["destinations"]
    assert [each["name"] for each in destinations] == [f"{receiver.url}/v1/traces"] * 2
    other, configured = sorted(destinations, key=lambda each: each["configured"])

    text = otel_prism("status", **now).stdout
    assert text.count(receiver.url) == 1
    assert re.findall(r"^  (\S.*)\n    pending +(\d+)", text, re.MULTILINE) == [
        (f"as it is set now ({configured['id']})", "100"),
        (f"with other headers or settings ({other['id']})", "100"),
    ]
    assert text.count("stranded") == 1
    assert text.index("stranded") > text.index(other["id"])


def test_a_lone_destination_has_its_figures_straight_under_its_url(receiver):
    leave_backlog(receiver)
    assert f"\n{receiver.url}/v1/traces\n  pending       100 spans" in otel_prism("status").stdout
