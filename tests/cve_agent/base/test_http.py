import gzip
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from cve_agent.base.errors import CollectionError, TooLarge
from cve_agent.base.http import Http
from tests.support.server import DROP, Reply


def failure(server, reply, **arguments):
    server.route("GET", "/x", reply)
    with pytest.raises(CollectionError) as caught:
        Http().get(f"{server.url}/x?token=planted", **arguments).json()
    assert "planted" not in str(caught.value)
    return caught.value


@pytest.mark.parametrize(
    ("reply", "retryable"),
    [
        *((Reply(status), True) for status in (408, 429, 500, 502, 503, 504)),
        *((Reply(status), False) for status in (400, 401, 403, 404, 410, 422)),
        (DROP, True),
        (Reply(200, "{", {"Content-Length": "99"}), True),
        (Reply(200, "<html>Sign in</html>"), False),
        (Reply(302, "", {"Location": "/elsewhere"}), False),
    ],
)
def test_failures_are_classified(server, reply, retryable):
    assert failure(server, reply).retryable is retryable
    assert len(server.requests) == 1


def test_retry_after_is_read_in_both_spellings(server):
    assert failure(server, Reply(429, "", {"Retry-After": "7"})).retry_after == 7
    later = format_datetime(datetime.now(UTC) + timedelta(hours=1), usegmt=True)
    assert failure(server, Reply(503, "", {"Retry-After": later})).retry_after > 3000


def test_a_body_is_capped_after_decompression(server):
    bomb = Reply(200, gzip.compress(b"0" * 100_000), {"Content-Encoding": "gzip"})
    assert isinstance(failure(server, bomb, max_bytes=10_000), TooLarge)


def test_netrc_and_cookies_are_never_sent(server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login me password planted\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    server.route("GET", "/x", Reply(200, "", {"Set-Cookie": "session=1"}))
    http = Http()
    http.get(f"{server.url}/x")
    http.get(f"{server.url}/x")
    assert not {"Authorization", "Cookie"} & set(server.requests[-1].headers)


def test_a_malformed_token_stays_out_of_the_message(server):
    with pytest.raises(CollectionError) as caught:
        Http(headers={"Authorization": "Bearer plan\nted"}).get(server.url)
    assert "plan" not in str(caught.value)


def test_a_download_follows_https_redirects_without_our_headers(tls_server):
    archive = gzip.compress(b"source")
    tls_server.route("GET", "/file", Reply(302, "", {"Location": "/storage"}))
    tls_server.route("GET", "/storage", Reply(200, archive, {"Content-Encoding": "gzip"}))
    chunks = []
    Http(headers={"Authorization": "x"}).download(f"{tls_server.url}/file", chunks.append, max_bytes=999)
    assert b"".join(chunks) == archive
    assert [request.headers["Authorization"] for request in tls_server.requests] == ["x", None]


def test_a_download_refuses_a_redirect_to_http(tls_server, server):
    tls_server.route("GET", "/file", Reply(302, "", {"Location": f"{server.url}/storage"}))
    with pytest.raises(CollectionError, match="not HTTPS"):
        Http().download(f"{tls_server.url}/file", print, max_bytes=999)
    assert not server.requests


def test_a_range_is_asked_for_through_redirects(tls_server):
    tls_server.route("GET", "/file", Reply(302, "", {"Location": "/storage"}))
    tls_server.route("GET", "/storage", Reply(206, "234", {"Content-Range": "bytes 2-4/10"}))
    assert Http(headers={"Authorization": "x"}).read_range(f"{tls_server.url}/file", 2, 3) == b"234"
    last = tls_server.requests[-1].headers
    assert (last["Range"], last["Authorization"]) == ("bytes=2-4", None)


@pytest.mark.parametrize(
    ("reply", "start", "part"),
    [
        # Reading this one to its end would fail, since the rest never comes.
        (Reply(200, "0123456789", {"Content-Length": "9999999999"}), 2, b"234"),
        (Reply(200, b"-" * 600_000 + b"0123"), 600_000, b"012"),
        (Reply(200, "0123"), 2, b"23"),
        (Reply(206, "23", {"Content-Range": "bytes 2-3/4"}), 2, b"23"),
        (Reply(416, "too far"), 2, b""),
    ],
)
def test_a_range_is_cut_from_what_the_server_sends(server, reply, start, part):
    server.route("GET", "/file", reply)
    assert Http().read_range(f"{server.url}/file", start, 3) == part


def test_another_range_is_refused(server):
    server.route("GET", "/file", Reply(206, "012", {"Content-Range": "bytes 0-2/10"}))
    with pytest.raises(CollectionError, match="another range"):
        Http().read_range(f"{server.url}/file", 2, 3)


def test_a_request_to_this_machine_passes_no_proxy(server, tls_server, monkeypatch):
    monkeypatch.setenv("http_proxy", tls_server.url)
    server.route("GET", "/x", Reply(200, "direct"))
    assert Http().get(f"{server.url}/x").body == b"direct"
