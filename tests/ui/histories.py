"""Programs that record runs in the past, for the Runs and Cost views."""

_CLOCK = """
    import time
    import opentelemetry_prism as prism
    NOW, MS, HOUR = time.time_ns(), 10**6, 3600 * 10**9

    def step(scope, parent, start, ms, error=None, tokens=None):
        scope.start(parent, start)
        if tokens:
            scope.set_usage(*tokens)
        scope.end(error, start + ms * MS)
"""

# 300 runs, one each quarter of an hour up to 10 minutes ago. The oldest 6 failed, and run 7 took longest.
# Each has a call of 1,000 tokens in and 100 out, which costs $0.0028, and a tool call.
SHOP = f"""{_CLOCK}
    for number in range(300):
        at = NOW - 600_000 * MS - (299 - number) * HOUR // 4
        session = {{40: "conv-42", 41: "conv-42", 42: "conv-42", 43: "conv-421"}}.get(number)
        error = "CardDeclined" if number < 6 else None
        user = prism.Identity(principal=f"user-{{number % 3}}")
        with prism.session(session or f"s{{number}}", identity=user):
            run = prism.agent("clerk", label="Refund" if number == 9 else None).start(start_time=at)
            step(prism.model_call("gpt-4.1", "openai"), run, at, 200, tokens=(1000, 100))
            step(prism.tool("charge"), run, at + 200 * MS, 10 * (1 + number % 20), error)
            if number == 8:
                step(prism.agent("auditor"), run, at + 400 * MS, 10)
            if number == 41:
                cheaper = prism.model_call("gpt-4.1-mini", "openai")
                step(cheaper, run, at + 400 * MS, 50, tokens=(12_345, 7, 2048))
                prism.feedback(run.id, rating=-1)
            run.end(error, at + (9000 if number == 7 else 500) * MS)
"""

# One run an hour ago, of no user, on a model that has no price.
BILLING = f"""{_CLOCK}
    run = prism.workflow("<b>nightly</b>").start(start_time=NOW - HOUR)
    step(prism.model_call("home-made", "ours"), run, NOW - HOUR, 100, tokens=(500, 50))
    run.end(None, NOW - HOUR + 100 * MS)
"""

# A failed workflow of 1,000 nodes, each with two tool calls. One call takes 9 s, and two fail.
BIG = f"""{_CLOCK}
    at = NOW - HOUR
    run = prism.workflow("batch").start(start_time=at)
    for number in range(1000):
        node, length = prism.node("item").start(run, at), 9000 if number == 875 else 2
        step(prism.tool("stall" if number == 875 else "read"), node, at, length)
        step(prism.tool("write"), node, at + length * MS, 20, "DiskFull" if number in (300, 950) else None)
        node.end(None, at := at + (length + 20) * MS)
    run.end("GaveUp", at)
"""
