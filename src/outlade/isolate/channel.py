"""Pickled messages over a pair of pipes, in either direction."""

import pickle
import queue
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any

_LENGTH = struct.Struct("<Q")


class ChannelClosed(Exception):
    """The other process has gone."""


class Channel:
    def __init__(
        self, incoming: IO[bytes], outgoing: IO[bytes], on_close: Callable[[], object] | None = None
    ) -> None:
        self._outgoing = outgoing
        self._sending = threading.Lock()
        self._inbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        # A thread, because Windows cannot poll a pipe and a busy child must notice a closed one.
        threading.Thread(target=self._listen, args=(incoming, on_close), daemon=True).start()

    def send(self, *message: object) -> None:
        data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        try:
            with self._sending:
                self._outgoing.write(_LENGTH.pack(len(data)))
                self._outgoing.write(data)
                self._outgoing.flush()
        except (OSError, ValueError) as error:
            raise ChannelClosed from error

    def receive(self, timeout: float | None = None) -> Any:
        """The next message, or None if there was none in time."""
        try:
            data = self._inbox.get(timeout=timeout)
        except queue.Empty:
            return None
        if data is None:
            raise ChannelClosed
        return pickle.loads(data)

    def close(self) -> None:
        with suppress(OSError):
            self._outgoing.close()

    def _listen(self, incoming: IO[bytes], on_close: Callable[[], object] | None) -> None:
        with incoming:
            while len(header := incoming.read(_LENGTH.size)) == _LENGTH.size:
                (length,) = _LENGTH.unpack(header)
                if len(data := incoming.read(length)) < length:
                    break
                self._inbox.put(data)
        self._inbox.put(None)
        if on_close:
            on_close()
