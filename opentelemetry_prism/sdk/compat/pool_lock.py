"""Importing the thread pool without making the app's forks hang.

The pool holds a lock across `fork()`, and frees it in the child with a hook. Each SDK provider has a hook
too, which uses a pool. Hooks run in the order of their registration, so a provider that is older than the
import waits for ever. `Resource.create()` makes that import, and an app's provider may never have.
"""

import os
import sys
import threading
from importlib import import_module
from typing import Any

from opentelemetry_prism.guard import guarded

_POOL = "concurrent.futures.thread"


@guarded("Importing the thread pool")
def import_pool() -> None:
    """Gives the pool a lock that the forking thread can take again."""
    if _POOL in sys.modules or not hasattr(os, "register_at_fork"):
        return
    lock: Any = threading.RLock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock._at_fork_reinit
    )
    vars(import_module(_POOL))["_global_shutdown_lock"] = lock
