"""The console: pages rendered on the server, over the same service functions as the API."""
