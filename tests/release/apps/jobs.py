"""A Celery app whose broker is the working directory. Run as a program, it queues jobs and waits for them."""

import json
import os
import sys

from billiard.util import set_pdeathsig
from celery import Celery, signals

import opentelemetry_prism as prism

app = Celery("jobs", broker="filesystem://", backend=f"file://{os.environ['RESULTS']}")
app.conf.broker_transport_options = {"data_folder_in": ".", "data_folder_out": ".", "polling_interval": 0.05}

with prism.agent("start-up"):
    pass


@signals.worker_process_init.connect
def outlive_the_supervisor(**_):
    """Linux kills a replacement child when the thread that forked it ends.

    If the child then holds the pool's lock, Celery never exits, with or without us.
    """
    set_pdeathsig(0)


@app.task(name="answer")
def answer():
    with prism.agent("planner") as run, prism.tool("look_up"):
        return {"trace_id": run.trace_id, "pid": os.getpid()}


if __name__ == "__main__":
    queued = [answer.delay() for _ in range(int(sys.argv[1]))]
    print(json.dumps([job.get(timeout=90, interval=0.05) for job in queued]))
