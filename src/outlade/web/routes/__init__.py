"""The HTTP API, a module for each topic. A route only translates; the service decides."""
