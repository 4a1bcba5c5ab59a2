"""A loopback HTTP proxy before a real server, which records requests and spoils chosen ones."""

import http.client
import re
import ssl
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

# What a rule may return, besides None for no fault and a number for that status with no body.
CUT = "cut"  # the reply ends half way
DROP = "drop"  # the server gets the request, and its reply is lost
REFUSE = "refuse"  # the server never gets the request
STALL = "stall"  # nothing happens until `released` is set


@dataclass
class Request:
    line: str  # the method and the path
    authorization: str | None
    client_port: int


class WebProxy(ThreadingHTTPServer):
    """Redirects lead back here, or to `redirect_origin` if that is set.

    A transparent one passes every header both ways, as a signed request needs.
    """

    request_queue_size = 64

    def __init__(
        self, target_port: int, certificate: Path | None = None, is_transparent: bool = False
    ) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.is_transparent, self.sent_bytes = is_transparent, 0
        self.target_port, self.port = target_port, self.server_address[1]
        self.origin = f"{'https' if certificate else 'http'}://localhost:{self.port}"
        self.redirect_origin = self.origin
        self.rule: Callable[[str], str | int | None] = lambda line: None
        self.passed_headers = ["Accept", "Content-Type", "Encoding"]
        self.requests: list[Request] = []
        self.released = threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *failure: object) -> None:
        self.released.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Clients hang up in these tests."""

    def spoil(self, pattern: str, fault: str | int, skip: int = 0, times: int = 1 << 30) -> None:
        """Spoils `times` requests that match, after letting `skip` of them pass."""
        seen = iter(range(1 << 30))
        self.rule = lambda line: (
            fault if re.search(pattern, line) and skip <= next(seen) < skip + times else None
        )

    def count(self, pattern: str) -> int:
        return sum(bool(re.search(pattern, request.line)) for request in self.requests)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: WebProxy

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return bytes(body)

    def forward(self, body: bytes) -> tuple[int, dict[str, str], bytes]:
        port, path = self.server.target_port, self.path
        if redirected := re.fullmatch(r"/port/(\d+)(/.*)", path):
            port, path = int(redirected[1]), redirected[2]
        names = self.headers.keys() if self.server.is_transparent else self.server.passed_headers
        headers = {name: self.headers[name] for name in names if name in self.headers}
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as server:
            server.request(self.command, path, body or None, headers)
            reply = server.getresponse()
            return reply.status, dict(reply.headers), reply.read()

    def answer(self) -> None:
        proxy, line = self.server, f"{self.command} {self.path}"
        proxy.requests.append(Request(line, self.headers["Authorization"], self.client_address[1]))
        fault = proxy.rule(line)
        self.close_connection = fault in (CUT, DROP, REFUSE, STALL)
        if fault == STALL:
            proxy.released.wait(120)
        if fault in (REFUSE, STALL):
            return
        body = self.read_body()
        status, headers, body = (fault, {}, b"") if isinstance(fault, int) else self.forward(body)
        if fault == DROP:
            return
        self.send_response(status)
        if location := headers.get("Location"):
            origin = proxy.redirect_origin + "/port/"
            self.send_header("Location", location.replace("http://127.0.0.1:", origin, 1))
        for name in headers if proxy.is_transparent else []:
            if re.fullmatch("etag|content-range|x-amz-meta-.*", name.lower()):
                self.send_header(name, headers[name])
        size = headers.get("Content-Length", 0) if self.command == "HEAD" else len(body)
        self.send_header("Content-Length", str(size))
        proxy.sent_bytes += len(body)
        self.end_headers()
        with suppress(OSError):
            self.wfile.write(body[: len(body) // 2] if fault == CUT else body)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer
