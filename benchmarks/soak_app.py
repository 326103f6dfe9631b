"""The program that `soak` runs: model calls and streams, among collections, signals and interrupts.

Arguments: the seed, the number of calls, and a folder for the ids of the spans that it made.
"""

import faulthandler
import gc
import json
import random
import signal
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path

import openai
from openai import _base_client
from opentelemetry import metrics, trace

import opentelemetry_prism as prism

HANG_SECONDS = 60
http = getattr(_base_client, "httpx2", None) or _base_client.httpx
seed, calls, folder = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
chance, counts = random.Random(seed), Counter()
# Each span's id, with the function in which it was current.
made: dict[int, str] = {}
armed = in_handler = False

USAGE = {"prompt_tokens": 3, "completion_tokens": 2}
REPLY = {"model": "m", "choices": [{"index": 0, "message": {}, "finish_reason": "stop"}], "usage": USAGE}
CHUNKS = [{"choices": [{"index": 0, "delta": {"content": "a"}}]}] * 2 + [{"choices": [], "usage": USAGE}]
EVENTS = [f"data: {json.dumps(chunk)}\n\n".encode() for chunk in CHUNKS]


def note_span() -> None:
    if span_id := trace.get_current_span().get_span_context().span_id:
        made[span_id] = sys._getframe(1).f_code.co_name
    else:
        print("No span was current in:", *traceback.format_stack(limit=6), sep="\n", file=sys.stderr)


def answer(request):
    note_span()
    if json.loads(request.content).get("stream"):
        return http.Response(200, content=iter(EVENTS), headers={"content-type": "text/event-stream"})
    return http.Response(200, json=REPLY)


client = openai.OpenAI(
    api_key="unused",
    base_url="http://127.0.0.1:9",
    http_client=http.Client(transport=http.MockTransport(answer)),
)


def call(kind: int) -> None:
    """Plain, a whole stream, or half of one that only the collector can end."""
    reply = client.chat.completions.create(model="m", messages=[], stream=kind > 0)
    if kind == 1:
        list(reply)
    elif kind == 2:
        next(reply)
        cycle = [reply]
        cycle.append(cycle)


def strike(number: int, frame) -> None:
    global armed, in_handler
    if in_handler:
        return
    in_handler = True
    try:
        kind = chance.choice(["collection", "span in a handler", "interrupt"])
        if kind == "collection":
            gc.collect(1)
        elif kind == "span in a handler":
            with prism.tool("in a handler"):
                note_span()
        elif not (armed and is_in_tracing(frame)):
            return
        counts[kind] += 1
        if kind == "interrupt":
            armed = False
            raise KeyboardInterrupt
    finally:
        in_handler = False


def is_in_tracing(frame) -> bool:
    """The HTTP client is not made to survive Ctrl-C, with or without us. A strike may have come inside it."""
    module = frame.f_globals.get("__name__", "")
    return module.startswith(("opentelemetry", "__main__")) and frame.f_code is not strike.__code__


def beside() -> None:
    """A second thread, which the main one's locks would stop, and which collects metrics."""
    while not done:
        for kind in range(3):
            call(kind)
        metrics.get_meter_provider().force_flush()
        time.sleep(0.02)


def one_run() -> None:
    with prism.agent("soak"):
        note_span()
        with prism.tool("tool"):
            note_span()
        call(chance.randrange(3))


for first in range(3):  # Imports are not made to survive it either.
    call(first)
one_run()
done = False
thread = threading.Thread(target=beside, daemon=True)
thread.start()
sys.unraisablehook = lambda failure: counts.update([f"{failure.exc_type.__name__} in a finaliser"])
gc.set_threshold(50)
signal.signal(signal.SIGALRM, strike)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.00097)
for number in range(calls):
    if number % 100 == 0:
        faulthandler.dump_traceback_later(HANG_SECONDS, exit=True)
    try:
        armed = True
        one_run()
        armed = False
    except KeyboardInterrupt:
        pass
signal.setitimer(signal.ITIMER_REAL, 0)
done = True
thread.join()
gc.collect()
(folder / "made.json").write_text(json.dumps({"made": list(made.items()), "strikes": counts}))
