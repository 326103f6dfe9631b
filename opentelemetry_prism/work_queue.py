"""Work that is done one item at a time, with no lock.

A finaliser or a signal handler can run between any two instructions, and Ctrl-C can leave a lock held. So a
caller never takes one here. It queues its item, and does the queued work if it is the only caller.
"""

from collections import deque
from collections.abc import Callable
from threading import get_ident
from time import monotonic, sleep
from typing import Generic, TypeVar

T = TypeVar("T")

_NAP_SECONDS = 0.0001


class WorkQueue(Generic[T]):
    """`handle` is given each item in turn, and raises no Exception.

    A caller waits up to `patience` seconds for another thread to do its item, and then leaves it to that
    thread. An item that an interrupt cuts short is handled again only with `repeat`.
    """

    def __init__(self, handle: Callable[[T], object], patience: float, *, repeat: bool = False) -> None:
        self._handle, self._patience, self._repeat = handle, patience, repeat
        self.forget()

    def forget(self) -> None:
        """For a forked child: the items are the parent's, and its other threads do not exist here."""
        self.waiting: deque[T] = deque()
        self._callers: dict[object, int] = {}
        self._stalled: object = None

    def do(self, item: T) -> None:
        """It is done on return, unless patience ran out or the call interrupted its own thread's work."""
        try:
            self.waiting.append(item)
            self._work()
        except BaseException:
            self._work()
            raise

    def _work(self) -> None:
        waiting, callers, caller, thread = self.waiting, self._callers, object(), get_ident()
        deadline = 0.0
        while waiting:
            # Python runs signal handlers only at calls and loops, so this entry is always removed.
            callers[caller] = thread
            try:
                if len(callers) == 1:
                    while waiting:
                        self._handle(waiting[0] if self._repeat else waiting.popleft())
                        if self._repeat:
                            del waiting[0]
                    deadline = 0.0
                elif self._is_left_to_another(thread, deadline := deadline or monotonic() + self._patience):
                    return
            finally:
                del callers[caller]
            if deadline:
                sleep(_NAP_SECONDS)

    def _is_left_to_another(self, thread: int, deadline: float) -> bool:
        """A caller that has outlasted one's patience is not waited for again."""
        callers = self._callers.copy()
        others = [caller for caller in callers if callers[caller] != thread]
        if len(callers) - len(others) > 1:
            return True
        if others and monotonic() > deadline:
            self._stalled = others[0]
        return self._stalled in others
