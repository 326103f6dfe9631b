"""What a reader sees of a span: its operation, usage and cost, in any dialect."""
