"""The pieces of a batch, which the service runs apart: plan, chunks, close."""
