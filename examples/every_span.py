"""Every kind of span, event and metric, from one scripted support workflow. It needs no model and no key.

python examples/every_span.py
otel-prism show
"""

import opentelemetry_prism as prism


def index_handbook() -> None:
    with (
        prism.rag.index(source_id="handbook", chunk_count=12, index_generation=3, embedder_id="mini"),
        prism.rag.embed_index(chunk_count=12),
        prism.model_call("mini", provider="openai", operation="embeddings") as call,
    ):
        call.set_usage(input_tokens=2400)


def retrieve() -> None:
    with prism.rag.request(top_k=2, scope_id="docs", index_generation=3, embedder_id="mini") as request:
        with prism.rag.embed_query():
            pass
        with prism.rag.vector_search():
            pass
        with prism.rag.lexical():
            pass
        with prism.rag.fusion(fused_candidates=9):
            pass
        with prism.rag.rerank():
            pass
        request.chunk_retrieved(chunk_id="c1", tenant_id="t1", corpus_id="docs", score=0.8)
        request.chunk_retrieved(chunk_id="c7", tenant_id="t1", corpus_id="docs", score=0.6)
        with prism.rag.prompt_assembly():
            pass


def research() -> None:
    with prism.agent("researcher") as run:
        with prism.tool("search", call_id="call-1"):
            retrieve()
        run.exhaust("maxTurns", used=13, limit=12, closest={"maxToolCalls": 0.625})


def plan() -> str:
    with prism.agent("planner", label="Night shift", group="Support") as run:
        with prism.guardrail("pii", stage="input") as guardrail:
            guardrail.decide("allow")
        run.deterministic_turn()
        prism.model_call("gpt-4.1", provider="openai", attempt=1).start().end(error="503")
        with prism.model_call("gpt-4.1", provider="openai", attempt=2) as call:
            call.first_chunk()
            call.set_usage(input_tokens=300, output_tokens=150, cache_read_tokens=60)
            call.set_cost(0.0018)
        with prism.tool("refund", call_id="call-2") as tool:
            tool.block()
        exchange = prism.message.request("planner", "Billing desk", length=120, remote=True)
        prism.message.reply(exchange, length=480)
        with prism.delegate("researcher"):
            research()
        run.set_usage(input_tokens=300, output_tokens=150, cache_read_tokens=60, cache_write_tokens=0)
        run.set_cost(0.0018)
        prism.feedback(run.id, rating=1, has_comment=True, tag_count=1)
        prism.evaluation(run.id, name="tone", status="skipped")
    return run.id


def main() -> None:
    identity = prism.Identity(tenant="t1", principal="u1", scopes=["read"])
    with prism.session("conversation-7", identity=identity), prism.workflow("triage"):
        with prism.node("prepare", kind="function"):
            index_handbook()
        with prism.node("answer", kind="agent"):
            run_id = plan()
        with prism.node("polish", kind="loop") as node:
            for index in range(2):
                with node.iteration(index):
                    pass
        with prism.node("escalate", kind="tool") as node:
            node.skip()

    # The run has ended, so these are spans in its trace.
    prism.evaluation(run_id, name="citation", status="scored", score=0.9, has_reason=True)
    prism.feedback(run_id, rating=-1, scorer_count=1, evaluation_count=1)
    print(f"Run {run_id} is in trace {prism.trace_id(run_id)}.")


if __name__ == "__main__":
    prism.configure(service_name="every-span")
    main()
