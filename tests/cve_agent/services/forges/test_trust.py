import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.services.forges.links import parse_link
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.forges.trust import known_upstream

DEFAULTS = ForgeSettings()
SHA = "a1" * 20


def owns(spec_url, page, settings=DEFAULTS):
    return known_upstream("quill", None, [spec_url], settings).owns(parse_link(page + SHA, settings))


@pytest.mark.parametrize(
    ("spec_url", "page"),
    [
        (
            "https://github.com/Acme/Quill/archive/v1/quill-1.tar.gz#/q.tgz",
            "https://github.com/acme/quill/commit/",
        ),
        ("git@github.com:acme/quill.git", "https://github.com/acme/quill/commit/"),
        ("github.com/acme/quill/v2", "https://github.com/acme/quill/commit/"),
        ("http://acme.github.io/quill/", "https://github.com/acme/quill/commit/"),
        ("golang.org/x/net", "https://github.com/golang/net/commit/"),
        ("https://gitlab.com/a/b/quill/-/archive/1/q.tar.gz", "https://gitlab.com/a/b/quill/-/commit/"),
        ("https://download.gnome.org/sources/quill/2.9/q.tar.xz", "https://github.com/GNOME/quill/commit/"),
        ("https://ftp.gnu.org/gnu/quill/q.tar.xz", "https://git.savannah.gnu.org/cgit/quill.git/commit/?id="),
        ("git://sourceware.org/git/quill.git", "https://sourceware.org/git/gitweb.cgi?p=quill.git;h="),
        ("https://sourceware.org/git/?p=quill.git", "https://sourceware.org/cgit/quill/commit/?id="),
    ],
)
def test_a_spec_url_names_its_repository(spec_url, page):
    assert owns(spec_url, page)


@pytest.mark.parametrize(
    ("spec_url", "page"),
    [
        ("https://github.com/acme/quill", "https://github.com/stranger/quill/commit/"),
        ("https://github.com/acme/quill", "https://github.com/acme/quill-fork/commit/"),
        ("https://github.com/acme/quill", "https://codeberg.org/acme/quill/commit/"),
        ("https://github.com/acme", "https://github.com/acme/quill/commit/"),
        ("https://gitlab.com/acme/quill", "https://gitlab.com/acme/quill/sub/-/commit/"),
        ("https://gitlab.com/acme/quill", "https://gitlab.com/cgit/acme/quill/-/commit/"),
        ("https://pagure.io/quill", "https://pagure.io/fork/stranger/quill/c/"),
        ("https://example.test/github.com/acme/quill", "https://github.com/acme/quill/commit/"),
    ],
)
def test_a_lookalike_is_not_upstream(spec_url, page):
    assert not owns(spec_url, page)


def test_configuration_metadata_spec_and_mirrors_in_that_order():
    settings = ForgeSettings(
        upstreams={"quill": ["https://codeberg.org/acme/quill"], "other": ["https://github.com/acme/other"]},
        mirrors=[["https://gitlab.com/acme/*", "https://github.com/acme-mirror/*"]],
    )
    spec = ["https://quill.example.test/download/q.tgz", "https://gitlab.com/acme/quill.git", "quill.conf"]
    upstream = known_upstream("quill", {"upstream_repo": "https://git.example.test/quill"}, spec, settings)
    assert [repository.clone_url for repository in upstream.repositories] == [
        "https://codeberg.org/acme/quill.git",
        "https://git.example.test/quill",
        "https://gitlab.com/acme/quill.git",
        "https://github.com/acme-mirror/quill.git",
    ]


def test_fedora_is_no_upstream_and_the_refusal_says_what_to_do():
    metadata = {"upstream_repo": "https://src.fedoraproject.org/rpms/quill.git"}
    upstream = known_upstream("quill", metadata, [], DEFAULTS)
    with pytest.raises(Unsupported, match=r"none is known.*forges\.upstreams"):
        upstream.require([parse_link(f"https://github.com/acme/quill/commit/{SHA}", DEFAULTS)])
