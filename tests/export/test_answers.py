import pytest

from opentelemetry_prism.export.retry_policy import Verdict, backoff, from_http_status


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        ((408, 429, 502, 503, 504), Verdict.RETRY),
        ((301, 302, 307, 308, 401, 402, 403), Verdict.HOLD),
        ((404, 405, 415, 501), Verdict.UNSUPPORTED),
        ((400, 422), Verdict.REFUSED),
        ((413,), Verdict.TOO_LARGE),
        ((500,), Verdict.SERVER_ERROR),
    ],
)
def test_each_status_has_its_decision(statuses, verdict):
    assert {from_http_status(status).verdict for status in statuses} == {verdict}


def test_backoff_grows_to_a_limit_with_jitter_and_is_slower_for_a_held_cursor():
    assert [backoff(from_http_status(503), n, 0.5) for n in (1, 2, 3, 10**6)] == [0.5, 1, 2, 15]
    assert [backoff(from_http_status(401), 99, jitter) for jitter in (0, 1)] == [45, 75]


@pytest.mark.parametrize(("asked", "waited"), [(30, 30), (-5, 0.1), (float("inf"), 3600)])
def test_retry_after_is_honoured_even_in_a_hurry(asked, waited):
    assert backoff(from_http_status(429, asked), 1, 0.5, hurried=True) == waited
