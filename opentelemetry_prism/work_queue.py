"""Work that is done one item at a time, with no lock.

A finaliser or a signal handler can run between any two instructions, and Ctrl-C can leave a lock held. So a
caller never takes one here. It queues its item, and does the queued work if it is the only caller.
"""

from collections import deque
from collections.abc import Callable
from threading import get_ident
from time import monotonic, sleep
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_NAP_SECONDS = 0.0001
_NOTHING: Any = object()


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
        waiting, callers, caller, thread = self.waiting, self._callers, object(), get_ident()
        deadline = 0.0
        try:
            if item is not _NOTHING:
                waiting.append(item)
            while waiting:
                # Python runs signal handlers only at calls and loops, so this entry is always removed.
                callers[caller] = thread
                try:
                    if len(callers) > 1:
                        deadline = deadline or monotonic() + self._patience
                        if self._is_left_to_another(thread, deadline):
                            return
                    elif waiting:
                        self._handle(waiting[0] if self._repeat else waiting.popleft())
                        if self._repeat:
                            del waiting[0]
                        continue
                finally:
                    del callers[caller]
                sleep(_NAP_SECONDS)
        except BaseException:
            if item is not _NOTHING:
                self.do(_NOTHING)
            raise

    def _is_left_to_another(self, thread: int, deadline: float) -> bool:
        """A caller that has outlasted one's patience is not waited for again."""
        callers = self._callers.copy()
        others = [caller for caller in callers if callers[caller] != thread]
        if len(callers) - len(others) > 1:
            return True
        if others and monotonic() > deadline:
            self._stalled = others[0]
        return self._stalled in others
