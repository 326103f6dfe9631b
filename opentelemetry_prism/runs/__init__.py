"""From spans to runs: trees, the counting rule, steps and summaries."""
