"""Whether the SDK's private parts are as `lean_spans` and `lean_points` expect.

With any other release they step aside, and everything takes the SDK's public way. To add a release, run
tests/sdk/test_shortcuts.py with it.
"""

from opentelemetry.sdk.version import __version__

FIT = __version__.startswith(("1.45.", "1.46."))
