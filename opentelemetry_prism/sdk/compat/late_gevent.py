"""Keeping HTTPS alive when gevent patches `ssl` after our sender has imported urllib3.

urllib3 holds on to the unpatched SSLContext, whose setters recurse for ever once `ssl` is patched. A
pre-fork server's master gets there by adopting a backlog, and each gevent worker would inherit the fault.
"""

import functools
import sys
import threading
from importlib import import_module
from typing import Any

import wrapt

from opentelemetry_prism.guard import guarded

_HTTP = "opentelemetry_prism.export.transports.http"
_earlier_threads: list[threading.Thread] = []


@functools.cache
def watch() -> None:
    """Not one of gevent's entry points, which would also act in programs that we do not trace."""
    wrapt.register_post_import_hook(_subscribe, "gevent.events")


@guarded("Adapting to gevent")
def prepare_exit() -> None:
    """gevent resolves names on new threads, and Python 3.12 starts none while it exits."""
    monkey = sys.modules.get("gevent.monkey")
    if sys.version_info[:2] == (3, 12) and monkey and monkey.is_module_patched("socket"):
        vars(sys.modules["socket"])["getaddrinfo"] = monkey.get_original("socket", "getaddrinfo")


@guarded("Watching gevent")
def _subscribe(events: Any) -> None:
    events.subscribers.append(_on_event)


@guarded("Adapting to gevent")
def _on_event(event: object) -> None:
    step = getattr(event, "ENTRY_POINT_NAME", "").removeprefix("gevent.plugins.monkey.")
    if step == "will_patch_all":
        _let_our_threads_end()
    elif step == "did_patch_all":
        _unlist_our_threads()
    if _HTTP not in sys.modules:
        return
    if step == "will_patch_all":
        import_module(_HTTP)  # Waits, if the sender is in the middle of this import.
    elif step == "did_patch_module" and getattr(event, "module_name", None) == "ssl":
        _use_patched_context()


def _let_our_threads_end() -> None:
    """An ending thread looks itself up by `get_ident()`. Once that is patched, it prints a KeyError."""
    for thread in threading.enumerate():
        if thread.name.startswith(("prism-", "Otel")):
            _earlier_threads.append(thread)
            vars(thread)["_delete"] = functools.partial(vars(threading)["_active"].pop, thread.ident, None)


def _unlist_our_threads() -> None:
    """From Python 3.13, gevent's fork hook prints a TypeError if a listed thread is a real one."""
    while _earlier_threads:
        vars(_earlier_threads.pop())["_delete"]()


def _use_patched_context() -> None:
    for name in ("urllib3.util.ssl_", "urllib3.util"):
        module: Any = sys.modules.get(name)
        if hasattr(module, "SSLContext"):
            module.SSLContext = sys.modules["ssl"].SSLContext
    # Before 2.32.5, requests makes one context as it is imported.
    adapters: Any = sys.modules.get("requests.adapters")
    if getattr(adapters, "_preloaded_ssl_context", None) is not None:
        context = adapters.create_urllib3_context()
        context.load_verify_locations(adapters.extract_zipped_paths(adapters.DEFAULT_CA_BUNDLE_PATH))
        adapters._preloaded_ssl_context = context
