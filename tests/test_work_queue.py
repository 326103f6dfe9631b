import threading

import pytest

from opentelemetry_prism.work_queue import WorkQueue


def test_threads_never_overlap_and_each_item_is_done_when_its_call_returns():
    done, inside, faults = set(), [], []

    def handle(item):
        inside.append(item)
        threading.Event().wait(0.0001)
        faults.extend(inside[1:])
        done.add(inside.pop())

    def submit(thread):
        for number in range(50):
            queue.do((thread, number))
            if (thread, number) not in done:
                faults.append((thread, number))

    queue = WorkQueue(handle, patience=100, repeat=True)
    threads = [threading.Thread(target=submit, args=[number]) for number in range(6)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(done), faults) == (300, [])


@pytest.mark.parametrize("from_thread", [False, True])
def test_a_call_that_the_work_waits_for_leaves_its_item_to_that_work(from_thread):
    done = []

    def handle(item):
        if item == "outer" and from_thread:
            thread = threading.Thread(target=queue.do, args=["inner"])
            thread.start()
            thread.join()
        elif item == "outer":
            queue.do("inner")
        done.append(item)

    queue = WorkQueue(handle, patience=0.01, repeat=True)
    queue.do("outer")
    assert done == ["outer", "inner"]


@pytest.mark.parametrize(("repeat", "times"), [(False, 1), (True, 2)])
def test_an_interrupt_passes_and_the_queue_goes_on(repeat, times):
    seen = []

    def handle(item):
        seen.append(item)
        if len(seen) == 1:
            raise KeyboardInterrupt

    queue = WorkQueue(handle, patience=0, repeat=repeat)
    with pytest.raises(KeyboardInterrupt):
        queue.do("first")
    queue.do("second")
    assert seen == ["first"] * times + ["second"]
