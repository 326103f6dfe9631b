"""Where newer releases of `Router` retry and fall back. They import that module only when one is made."""

from opentelemetry_prism.instrumentation.clients.reading import retrying

FEATURES = (retrying("litellm.router_rust.core", "RustCore._run_sync", "RustCore._run"),)
