"""A batch in the service: one attempt of its job, spread over many workers as chunks.

The attempt captures the rows, cuts them, and lets go of its worker. Each chunk is a task with
tries of its own. The worker that finishes the last one takes the attempt up again and closes it.
"""
