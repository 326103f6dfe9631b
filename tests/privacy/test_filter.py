import pytest
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.trace import Link, StatusCode, set_span_in_context

from opentelemetry_prism import settings
from opentelemetry_prism.privacy import failed_traces
from opentelemetry_prism.privacy.filter import GenAIAttributeFilter

MODEL = {"gen_ai.request.model": "gpt-4.1"}
KEY = "sk-" + "aB3" * 10
PROVIDER = TracerProvider(shutdown_on_exit=False)


def start(attributes=None, scope="app", parent=None, name="work", **more):
    context = parent and set_span_in_context(parent)
    return PROVIDER.get_tracer(scope).start_span(name, context, attributes=attributes, **more)


def holding(attributes):
    """With the values as given: an SDK before 1.45 keeps nested ones off its own spans."""
    return ReadableSpan("work", resource=PROVIDER.resource, attributes=attributes)


def fail(span):
    span.record_exception(ValueError("CANARY"), {"detail": "CANARY"})
    span.set_status(StatusCode.ERROR, "CANARY")
    span.end()
    return span


def filtered(span, **options):
    return GenAIAttributeFilter(**options).filter_span(span)


@pytest.mark.parametrize(
    "key",
    [
        "gen_ai.input.messages",
        "gen_ai.never.heard.of",
        "gen_ai.usage.raw",
        "gen_ai.headers",
        "gen_ai.tool.description",
        "llm.input_messages.0.message.content",
        "llm.invocation_parameters",
        "input.value",
        "tool.parameters",
        "user.id",
        "traceloop.association.properties.email",
        "mcp.resource.uri",
        "rag.query",
        "rag.chunk.text",
        "metadata",
        "events",
        "prompt",
        "logfire.msg",
        "langfuse.observation.input",
        "langsmith.metadata.LANGSMITH_X",
        "pinecone.query.filter",
        "url.query",
        "gen_ai.openai.request.response_format",
        "exception.message",
    ],
)
def test_content_and_unknown_keys_leave_a_genai_span(key):
    assert filtered(start(MODEL | {key: "CANARY text"})).attributes == MODEL


def test_metadata_and_the_applications_keys_stay():
    attributes = MODEL | {
        "gen_ai.usage.details.reasoning_tokens": 7,
        "gen_ai.response.finish_reasons": ("stop",),
        "llm.input_messages.12.message.role": "user",
        "rag.chunk.score": 0.5,
        "prism.attempt": 2,
        "session.id": "s1",
        "app.order": {"id": 7, "raw": b"x", "none": None},
    }
    assert filtered(holding(attributes)).attributes == attributes


def test_urls_on_a_genai_span_lose_credentials_and_query():
    span = start(MODEL | {"url.full": "https://me:pw@host:1/v1/chat?q=CANARY#x"})
    assert filtered(span).attributes["url.full"] == "https://host:1/v1/chat"


def test_session_keys_do_not_make_a_genai_span():
    attributes = {"gen_ai.conversation.id": "c", "prism.run.id": "r", "prism.identity.tenant": "t"}
    attributes |= {"metadata": "mine", "input.size": 3, "user.id": "u"}
    kept = filtered(fail(start(attributes)))
    assert kept.attributes == attributes
    assert kept.status_text == kept.events[0].attributes["exception.message"] == "CANARY"


@pytest.mark.parametrize("scope", ["opentelemetry_prism", "pydantic-ai", "logfire.openai"])
def test_a_known_scope_makes_a_genai_span(scope):
    kept = filtered(fail(start({"prompt": "CANARY"}, scope)))
    assert "CANARY" not in repr(kept)
    assert kept.events[0].attributes["exception.type"] == "ValueError"


def test_a_dialects_events_and_links_are_filtered_on_any_span():
    span = start(links=[Link(start().get_span_context(), {"gen_ai.prompt": "CANARY", "why": "retry"})])
    span.add_event("gen_ai.user.message", {"text": "CANARY", "gen_ai.system": "openai"})
    span.add_event("cache miss", {"text": "mine"})
    kept = filtered(span)
    assert [event.attributes for event in kept.events] == [{"gen_ai.system": "openai"}, {"text": "mine"}]
    assert kept.links[0].attributes == {"why": "retry"}


def test_a_genai_failure_silences_the_rest_of_its_trace_for_every_filter():
    server = start({"http.route": "/ask", "metadata": "mine"})
    filtered(fail(start(MODEL, parent=server)))
    kept = filtered(fail(server))
    assert "CANARY" not in repr(kept)
    assert kept.attributes == {"http.route": "/ask", "metadata": "mine"}
    assert filtered(fail(start())).status_text == "CANARY"


def test_a_genai_success_leaves_other_errors_readable():
    server = start()
    filtered(start(MODEL, parent=server))
    assert filtered(fail(server)).status_text == "CANARY"


def test_a_batch_is_safe_in_any_order_once_its_failures_are_noted():
    server, attribute_filter = start(), GenAIAttributeFilter()
    batch = [fail(server), fail(start(MODEL, parent=server))]
    for span in batch:
        attribute_filter.note_failure(span)
    assert "CANARY" not in repr([attribute_filter.filter_span(span) for span in batch])


def test_failed_traces_are_bounded_and_the_newest_are_kept():
    newest = 3 * failed_traces.MAX_TRACES
    for trace_id in range(1, newest + 1):
        failed_traces.add(trace_id)
    assert not failed_traces.contains(1)
    assert all(map(failed_traces.contains, range(newest - failed_traces.MAX_TRACES + 1, newest + 1)))


def test_secrets_are_masked_everywhere_even_with_content_on():
    span = start({"gen_ai.input.messages": f"hi {KEY}", "gen_ai.headers": "h", KEY: 1}, name=KEY)
    span.add_event(KEY, {"a": KEY})
    span.set_status(StatusCode.ERROR, f"bad {KEY}")
    kept = filtered(span, capture_content=True)
    assert KEY not in repr(kept)
    assert kept.attributes == {"gen_ai.input.messages": "hi ***"}
    assert kept.status_text == "bad ***"
    nested = filtered(holding({"gen_ai.input.messages": ({"text": f"hi {KEY}"},)}), capture_content=True)
    assert nested.attributes == {"gen_ai.input.messages": ({"text": "hi ***"},)}


def test_deny_wins_over_allow(monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_ALLOW_ATTRIBUTES", "gen_ai.tool.*")
    monkeypatch.setenv("OTEL_PRISM_DENY_ATTRIBUTES", "*.arguments, app.*")
    attributes = {"gen_ai.tool.description": "d", "gen_ai.tool.call.arguments": "a", "app.x": 1}
    attribute_filter = GenAIAttributeFilter.from_settings(settings.load())
    assert attribute_filter.filter_attributes(attributes) == {"gen_ai.tool.description": "d"}


def test_a_lone_glob_is_not_read_letter_by_letter():
    kept = GenAIAttributeFilter(allow="rag.*").filter_attributes({"rag.x": 1, "gen_ai.prompt": "p"})
    assert kept == {"rag.x": 1}


def test_attribute_filter_only_narrows_and_drops_what_it_raises_on(internal_errors):
    def narrow(key, value):
        return 1 / value > 0

    span = start({"gen_ai.prompt": 1, "kept": 1, "refused": -1, "raises": 0})
    assert filtered(span, attribute_filter=narrow).attributes == {"kept": 1}
    assert [type(error) for error in internal_errors] == [ZeroDivisionError]
    internal_errors.clear()


def test_a_span_that_cannot_be_filtered_passes_nothing(internal_errors):
    span = start({"app.note": "CANARY"})
    span.update_name(None)
    assert "CANARY" not in repr(filtered(span))
    assert internal_errors.pop()
