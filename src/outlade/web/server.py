"""Serving the application on a socket."""

import gc
import signal
import socket

import uvicorn

from outlade.errors import OutsideError
from outlade.service.runtime import Service
from outlade.web.app import build_app


def listen(host: str, port: int) -> socket.socket:
    """Bound before anything else starts, so that a port in use stops the command at once."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise OutsideError(
            "cannot_listen",
            f"The service cannot listen on {host} port {port}: {error.strerror}.",
            "Stop what uses that port, or choose another with --port.",
        ) from None


def serve(service: Service, listener: socket.socket) -> None:
    """Answer until SIGTERM or SIGINT, then finish the requests in flight."""
    settings = uvicorn.Config(
        build_app(service),
        log_config=None,
        # A request line can hold a link's token or a file's name.
        access_log=False,
        server_header=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=int(service.settings.drain_seconds) + 1,
    )
    server = uvicorn.Server(settings)
    # uvicorn raises the signal again once it has stopped, which would cut the draining short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    # A full collection would otherwise walk every module's objects in the middle of a request.
    gc.freeze()
    server.run([listener])
