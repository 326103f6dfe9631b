"""What `otel-prism doctor` finds."""

from opentelemetry_prism.sdk.diagnosis.checks import diagnose
from opentelemetry_prism.sdk.diagnosis.findings import Finding, Level

__all__ = ["Finding", "Level", "diagnose"]
