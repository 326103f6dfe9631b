"""Programs for the Team views. Each dates its spans back, so that no test waits for them to age."""

import textwrap

_OPENING = """
import contextlib, random, time
import opentelemetry_prism as prism

NOW = time.time_ns()

def ago(seconds):
    return NOW - int(seconds * 1e9)

@contextlib.contextmanager
def during(scope, start, end, error=None):
    with scope.start(start_time=ago(start)).activate():
        yield scope
    scope.end(error, ago(end))
"""


def program(source):
    return _OPENING + textwrap.dedent(source)


HUNG = program("""
    with during(prism.agent("worker"), 16 * 60, 0), during(prism.tool("fetch"), 16 * 60 - 1, 0):
        print("ready", flush=True)
        input()
""")

LOOPING = program("""
    with prism.workflow("refine"):
        for turn in range(5):
            with prism.model_call("gpt-4.1", provider="openai") as call:
                call.set_usage(input_tokens=100, output_tokens=10)
        print("ready", flush=True)
        input()
""")

# 30 root runs under way, and one message that is younger than all of them.
CROWDED = program("""
    for number in range(30):
        prism.agent("clerk", label="Refund" if number == 0 else None).start(start_time=ago(100 + number))
    prism.message.request("lead", "clerk", time=NOW)
    print(NOW // 10**6, flush=True)
    input()
""")

# Eight runs at once of which one fails, two agents with one label, and seven agents that all ask each other.
SMALL = program("""
    for number in range(8):
        with during(prism.agent("parallel"), 600 - number, 300, TimeoutError() if number == 6 else None):
            pass
    for name in ("north", "south"):
        with during(prism.agent(name, label="Desk"), 200, 100):
            pass
    names = ["parallel", "north", "south", "east", "west", "hub"]
    for sender in names[:3]:
        for recipient in names[3:]:
            prism.message.request(sender, recipient, time=ago(90))
    prism.message.reply(prism.message.request("hub", "north", time=ago(1000)), time=ago(500))
""")

# 60 agents and 5,000 runs. One agent fails 33 times, and 25 wait.
LARGE = program("""
    chance, names = random.Random(1), [f"agent-{number:02}" for number in range(60)]
    for number in range(2500):
        start = 780 - number * 0.3
        lead, aide = chance.sample(names[:59], 2)
        error = TimeoutError() if number % 76 == 0 else None
        aide = names[59] if error else aide
        with during(prism.agent(lead), start, start - 6), during(prism.delegate(aide), start - 1, start - 5):
            with during(prism.agent(aide), start - 1, start - 5, error):
                pass
    for name in names[:25]:
        prism.message.request(name, "Legal desk", remote=True, time=ago(800))
""")
