"""What differs between releases of the SDK, and fixes for how it meets gevent and the thread pool."""
