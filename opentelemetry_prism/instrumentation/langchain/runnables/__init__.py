"""The hooks for each module of `langchain_core.runnables`, any of which may be the first to be imported."""
