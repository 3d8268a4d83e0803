"""Work on the next batches while the caller deals with this one."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice


def map_ahead[Item, Outcome](
    function: Callable[[Item], Outcome], items: Iterable[Item], threads: int = 2
) -> Iterator[Outcome]:
    """Like `map`, for a function that spends its time outside the interpreter's lock.

    A single item, as a small export has, starts no thread.
    """
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(function, first)
        return
    # Or the first two would stay in memory to the end.
    items = chain(iter(first), items)
    del first
    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(function, items, buffersize=threads)
