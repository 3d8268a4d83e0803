"""Our own row files back into a snapshot's stored values.

A reader yields record batches, and raises ValueError for a file that is not what Outlade writes
for those columns. It accepts no spelling that another program would read as another value.
"""
