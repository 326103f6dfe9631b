"""Bringing telemetry that was recorded elsewhere into the journal."""
