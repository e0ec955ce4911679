"""No test here connects anywhere: the resolver is injected."""

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.remedies.upstream.address import checked_remote
from cve_agent.services.forges.settings import ForgeSettings

DEFAULTS = ForgeSettings()
PUBLIC, PUBLIC_6 = "93.184.216.34", "2606:2800:220:1::1"


def never(host):
    pytest.fail(f"{host} was looked up")


def test_a_web_url_becomes_a_pinned_clone_address():
    remote = checked_remote("https://GitHub.com/acme/quill/tree/main", DEFAULTS, lambda _: [PUBLIC, PUBLIC_6])
    assert remote.repository.clone_url == "https://github.com/acme/quill.git"
    assert remote.pin == f"github.com:443:{PUBLIC},[{PUBLIC_6}]"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "::1", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::1"),
    ],
)
def test_one_private_answer_refuses_the_host(address):
    with pytest.raises(Unsupported, match="not a public address"):
        checked_remote("https://git.example.test/quill.git", DEFAULTS, lambda _: [PUBLIC, address])


@pytest.mark.parametrize(
    "url",
    [
        "http://git.example.test/quill.git",
        "ssh://git.example.test/quill.git",
        "file:///srv/quill.git",
        "ext::true",
        "--upload-pack=true",
        "https://user:secret@git.example.test/quill.git",
        "https://git.example.test:8443/quill.git",
        "https://git.example.test./quill.git",
        "https://git.example.test\\@other.test/quill.git",
        "https://git.example.test/a/../quill.git",
        "https://git.example.test/quill.git?service=x",
        "https://git.example.test/quill.git\nurl=x",
        "https://[::1]/quill.git",
    ],
)
def test_other_urls_are_refused_before_any_lookup(url):
    with pytest.raises(Unsupported) as raised:
        checked_remote(url, DEFAULTS, never)
    assert "secret" not in str(raised.value)


def test_an_unknown_host_is_refused():
    with pytest.raises(Unsupported, match="unknown"):
        checked_remote("https://git.example.test/quill.git", DEFAULTS, lambda _: [])


def test_a_configured_host_may_be_private():
    settings = ForgeSettings(hosts={"git.example.test:8443": "gitlab"})
    assert checked_remote("https://git.example.test:8443/a/quill", settings, never).pin is None
