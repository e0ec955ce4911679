import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.base.http import MIB, Http
from tests.support.server import ENDLESS_BODY, ENDLESS_HEADER, Reply, Trickle

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
TRICKLES = {
    "silence": Trickle(b"", b""),
    "status line": Trickle(b"HTTP/1.1 200 "),
    "header": ENDLESS_HEADER,
    "interim replies": Trickle(b"", b"HTTP/1.1 100 Continue\r\n\r\n"),
    "body of no length": ENDLESS_BODY,
    "body": Trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"),
    "chunks": Trickle(CHUNKED, b"1\r\na\r\n"),
    "chunk size": Trickle(CHUNKED, b"0"),
    "stall after a quick start": Trickle(ENDLESS_BODY.start + b"a" * 8 * MIB),
}
READS = {
    "get": lambda http, url: http.get(url),
    "download": lambda http, url: http.download(url, len, max_bytes=4096 * MIB),
    "range": lambda http, url: http.read_range(url, 16 * MIB, 9),
}
# It takes at least 1.5 s.
SLOW_FILE = Trickle(b"HTTP/1.1 200 OK\r\nContent-Length: 307200\r\n\r\n", b"a" * 4096, times=75)


def times_out(request):
    with pytest.raises(CollectionError, match="timed out") as caught:
        request()
    return caught.value.retryable


@pytest.mark.parametrize("name", TRICKLES)
def test_a_trickle_ends_as_a_retryable_failure(server, tls_server, name):
    with ThreadPoolExecutor(6) as pool:
        runs = []
        for each in (server, tls_server):
            each.route("GET", "/x", TRICKLES[name])
            runs += [pool.submit(read, Http(timeout=0.3), f"{each.url}/x") for read in READS.values()]
    assert all(times_out(run.result) for run in runs)


def test_a_kept_connection_has_a_deadline_too_and_the_client_outlives_it(tls_server):
    tls_server.route("GET", "/x", Reply(200, "whole"))
    tls_server.route("GET", "/slow", ENDLESS_HEADER)
    http = Http(timeout=1)
    http.get(f"{tls_server.url}/x")
    assert times_out(lambda: http.get(f"{tls_server.url}/slow"))
    assert http.get(f"{tls_server.url}/x").body == b"whole"


@pytest.mark.parametrize(
    ("start", "proxied"),
    [(b"\x16\x03\x03\x40\x00", False), (ENDLESS_HEADER.start, True)],
    ids=["TLS", "proxy"],
)
def test_a_trickled_handshake_ends(monkeypatch, start, proxied):
    def serve():
        with suppress(OSError), listener.accept()[0] as connection:
            Trickle(start).send(connection)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        host = f"127.0.0.1:{listener.getsockname()[1]}"
        if proxied:
            monkeypatch.setenv("HTTPS_PROXY", f"http://{host}")
            # Loopback is never proxied. Only the proxy sees this name.
            host = "service.test"
        assert times_out(lambda: Http(timeout=0.3).get(f"https://{host}"))


def test_a_slow_file_earns_time_unless_the_deadline_is_fixed(server):
    server.route("GET", "/x", SLOW_FILE)
    assert len(Http(timeout=1).get(f"{server.url}/x").body) == 307200
    assert times_out(lambda: Http(timeout=0.3, fixed_deadline=True).get(f"{server.url}/x"))


def test_the_body_of_a_redirect_is_not_read(server):
    server.route("GET", "/x", Trickle(b"HTTP/1.1 302 Found\r\nLocation: /y\r\n\r\n"))
    with pytest.raises(CollectionError, match="a redirect"):
        Http().get(f"{server.url}/x")
