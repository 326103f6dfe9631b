"""httpcore deadlocks if a half-read response is collected in a thread that holds its pool's lock.

LiteLLM leaves each Anthropic stream to the collector, and all its calls share one pool. So a long series of
them hangs at last, with or without us.
"""

import _thread
import threading
from importlib import import_module
from importlib.util import find_spec


def keep_pools_from_deadlocking():
    """Call it before any pool is made."""
    if not find_spec("httpcore"):
        return
    pools = import_module("httpcore._sync.connection_pool")
    close = pools.PoolByteStream.close

    def close_outside_the_lock(stream):
        if stream._pool._optional_thread_lock._lock._is_owned():
            # `Thread.start` takes locks of its own.
            _thread.start_new_thread(close, (stream,))
        else:
            close(stream)

    pools.ThreadLock.__init__ = lambda self: setattr(self, "_lock", threading.RLock())
    pools.PoolByteStream.close = close_outside_the_lock
