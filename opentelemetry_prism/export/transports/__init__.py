"""The ways to a destination: HTTP, gRPC and a file."""
