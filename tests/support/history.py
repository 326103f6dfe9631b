"""Two weeks of a shop's agents, recorded by real processes, for tests that ask questions."""

from tests.support.processes import run_app

# At gpt-4.1's list price, a call of 1,000 tokens in and 100 out costs $0.0028. No table has `home-made`.
_WORK = """
    import time
    from contextlib import contextmanager
    import opentelemetry_prism as prism

    now = 0

    @contextmanager
    def during(scope, seconds=0, error=None):
        global now
        with scope.start(start_time=now).activate():
            yield scope
        now += round(seconds * 10**9)
        scope.end(error, now)

    def run(name, hours_ago, tenant, user, model, turns=1, tool=None, seconds=1, error=None):
        global now
        now = time.time_ns() - hours_ago * 3600 * 10**9
        identity = prism.Identity(tenant=tenant, principal=user)
        with prism.session(f"chat-{user}", identity=identity), during(prism.agent(name), 0, error) as agent:
            for _ in range(turns):
                with during(prism.model_call(model, provider="openai"), 2) as call:
                    call.set_usage(1000, 100)
                if tool:
                    with during(prism.tool(tool), seconds):
                        pass
        return agent.id
"""
_BEFORE_THE_DEPLOY = """
    run("oldest", 15 * 24, "acme", "ann", "gpt-4.1")
    run("support", 9 * 24, "acme", "ann", "gpt-4.1", tool="search")
    print(run("refunds", 50, "globex", "bob", "gpt-4.1", tool="fetch_invoice", seconds=40))
"""
_AFTER_THE_DEPLOY = """
    run("looper", 5, "acme", "ann", "gpt-4.1", turns=12, tool="search")
    run("local", 3, "globex", "cy", "home-made", turns=2, error=TimeoutError())
    prism.feedback(run("support", 1, "acme", "dee", "gpt-4.1", turns=3), rating=True)
    prism.feedback("REFUNDS", rating=False)
    prism.evaluation("REFUNDS", name="citation", status="scored", score=0.25)
"""


def record_history(directory):
    """The run `refunds` gets its thumbs-down and its evaluation from a later process."""

    def record(story, version):
        exporters = {f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")}
        resource = f"service.name=shop,service.version={version}"
        return run_app(
            _WORK + story, OTEL_PRISM_DIR=directory, OTEL_RESOURCE_ATTRIBUTES=resource, **exporters
        ).stdout.strip()

    record(_AFTER_THE_DEPLOY.replace("REFUNDS", record(_BEFORE_THE_DEPLOY, "1.0")), "1.1")
    return directory
