"""A TCP relay on loopback, through which a server can be made to fail."""

import select
import socket
import threading
from contextlib import contextmanager, suppress


class Relay:
    def __init__(self, port, heard=lambda data: None):
        """`heard` gets all that clients send."""
        self._target, self._heard = ("127.0.0.1", port), heard
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open = set()
        self._cut = False
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._cut = True
        self._break([self._listener, *self._open])
        self._listener.close()

    @contextmanager
    def cut(self):
        """Break every connection, wherever it has got to, and each new one."""
        self._cut = True
        self._break(list(self._open))
        try:
            yield
        finally:
            self._cut = False

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=[client], daemon=True).start()

    def _carry(self, client):
        self._open.add(client)
        with client, suppress(OSError), socket.create_connection(self._target) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self._cut:
                end = select.select([client, server], [], [])[0][0]
                if not (data := end.recv(1 << 18)):
                    break
                if end is client:
                    self._heard(data)
                (server if end is client else client).sendall(data)
        self._open.discard(client)

    @staticmethod
    def _break(sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
