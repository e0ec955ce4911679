"""A loopback HTTP(S) server on which the stand-ins for outside services are built."""

import json
import re
import ssl
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme


@cache
def authority():
    """The CA of every TLS test server; conftest.py makes it the only one that is trusted."""
    return trustme.CA()


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def path(self):
        """Still percent-encoded."""
        return urlsplit(self.target).path

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query, keep_blank_values=True))

    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    status: int = 200
    body: object = b""
    """Bytes, text, or anything else as JSON."""
    headers: dict = field(default_factory=dict)


DROP = Reply(0)
"""Closes the connection without an answer."""


@dataclass
class Trickle:
    """Raw bytes in place of a reply: `start`, and then `drip` again and again until the client hangs up."""

    start: bytes
    drip: bytes = b"a"
    times: int = 10**9

    def send(self, connection):
        connection.sendall(self.start)
        for _ in range(self.times):
            time.sleep(0.02)
            connection.sendall(self.drip)


ENDLESS_HEADER = Trickle(b"HTTP/1.1 200 OK\r\nX-Slow: ")
ENDLESS_BODY = Trickle(b"HTTP/1.1 200 OK\r\n\r\n", b" ")


class Server:
    """Routes are regular expressions on the path. A handler gets the request and the groups."""

    def __init__(self, *, tls=False):
        self.requests = []
        self._routes = []
        self._faults = []
        self._lock = threading.Lock()
        self._httpd = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._httpd.owner = self
        self._httpd.handle_error = lambda *_: None
        if tls:
            context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            authority().issue_cert("127.0.0.1", "localhost").configure_cert(context)
            self._httpd.socket = context.wrap_socket(
                self._httpd.socket, server_side=True, do_handshake_on_connect=False
            )
        self.host = f"127.0.0.1:{self._httpd.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._httpd.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._httpd.shutdown()
        self._httpd.server_close()

    def route(self, method, pattern, handler):
        """The newest matching route wins. `handler` may be a fixed Reply."""
        self._routes.insert(0, (method, re.compile(pattern), handler))

    def fail(self, pattern, *replies, method=None):
        """Answer the next requests whose target matches with these replies or handlers, one each."""
        self._faults.append((method, re.compile(pattern), list(replies)))

    def seen(self, pattern="", method=None):
        return [r for r in self.requests if re.search(pattern, r.target) and method in (None, r.method)]

    def answer(self, request):
        """The routed reply, whatever faults are queued."""
        for method, pattern, handler in self._routes:
            if method == request.method and (match := pattern.fullmatch(request.path)):
                return handler(request, *match.groups()) if callable(handler) else handler
        return Reply(404, "not found")

    def _serve(self, request):
        with self._lock:
            self.requests.append(request)
            queued = (
                replies
                for method, pattern, replies in self._faults
                if replies and method in (None, request.method) and pattern.search(request.target)
            )
            fault = next(queued, [self.answer]).pop(0)
        return fault(request) if callable(fault) else fault


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def _read_body(self):
        if self.headers.get("Transfer-Encoding") != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        chunks = []
        while chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]:
            chunks.append(chunk)
        return b"".join(chunks)

    def _respond(self):
        reply = self.server.owner._serve(Request(self.command, self.path, self.headers, self._read_body()))
        if isinstance(reply, Trickle):
            self.close_connection = True
            reply.send(self.connection)
            return
        if reply is DROP:
            self.close_connection = True
            return
        body, headers = reply.body, dict(reply.headers)
        if not isinstance(body, bytes | str):
            body = json.dumps(body)
            headers.setdefault("Content-Type", "application/json")
        body = body.encode() if isinstance(body, str) else body
        headers.setdefault("Content-Length", str(len(body)))
        self.close_connection = headers["Content-Length"] != str(len(body))
        self.send_response(reply.status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_DELETE = _respond

    def log_message(self, *_):
        pass
