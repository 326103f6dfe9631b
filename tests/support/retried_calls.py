"""What holds for a retried call outside any agent, whichever client made it."""

from opentelemetry_prism.timeline import summarize_run, summarize_session


def assert_one_run(spans, status="succeeded", attempts=3, turns=1):
    session = summarize_session(spans)
    assert (dict(session.statuses), session.provider_attempts) == ({status: 1}, attempts)
    assert session.turns.model == turns
    assert session.usage.input_tokens == (30 if status == "succeeded" else None)
    assert len({span.context.trace_id for span in spans}) == 1


def assert_one_record(spans, records, status="succeeded"):
    (record,) = records
    assert (record["status"], record["run_id"]) == (status, summarize_run(spans).run_id)
    assert ("error" in record) == (status == "failed")
    assert record.get("output") == ("Hello from the model." if status == "succeeded" else None)
    assert {step.get("turn", 1) for step in record.get("steps", ())} <= {1}
