"""Everything that an agent does, as spans and metrics, on the OpenTelemetry API alone."""

from opentelemetry_prism.tracing import content

content.offer("tracing.content.span_content", lambda config: config.content_on_spans)
content.offer("tracing.content.trajectory", lambda config: config.trajectory_path)
