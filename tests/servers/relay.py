"""Stands between siftfs and a test's server, to count bytes and to break at a chosen one."""

import contextlib
import socket
import threading
from collections.abc import Callable


class Relay:
    """`to_server` and `to_client` are given each chunk, and return the bytes to pass on.

    They may instead return stall() or raise Cut.
    """

    to_server: Callable[[bytes], bytes]
    to_client: Callable[[bytes], bytes]

    def __init__(self, port: int) -> None:
        self.target = port
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.sent, self.received = bytearray(), 0
        self.connections = 0
        self.sockets: list[socket.socket] = []
        self.stalled, self.resumed = threading.Event(), threading.Event()
        self.mend()
        threading.Thread(target=self.accept, daemon=True).start()

    def mend(self) -> None:
        self.to_server = self.to_client = lambda chunk: chunk

    def stall(self, chunk: bytes) -> bytes:
        self.stalled.set()
        self.resumed.wait()
        return chunk

    def wait_for_stall(self) -> None:
        assert self.stalled.wait(60)

    def accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.target))
                self.connections += 1
                self.sockets += [client, server]
                for ends in (client, server, True), (server, client, False):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    threading.Thread(target=self.pass_on, args=ends, daemon=True).start()

    def pass_on(self, source: socket.socket, sink: socket.socket, is_upwards: bool) -> None:
        with contextlib.suppress(OSError):
            while chunk := source.recv(1 << 16):
                if is_upwards:
                    self.sent += chunk
                else:
                    self.received += len(chunk)
                sink.sendall((self.to_server if is_upwards else self.to_client)(chunk))
        hang_up(source, sink)

    def cut_all(self) -> None:
        hang_up(*self.sockets)

    def close(self) -> None:
        hang_up(self.listener, *self.sockets)
        self.resumed.set()
        for each in self.listener, *self.sockets:
            each.close()


class Cut(OSError):
    """Ends the connection."""


def cut(chunk: bytes) -> bytes:
    raise Cut


def hang_up(*sockets: socket.socket) -> None:
    for each in sockets:
        with contextlib.suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
