import pytest

from cve_agent.base.component import Component


@pytest.mark.parametrize(
    ("text", "name", "ecosystem"),
    [
        (" libquill ", "libquill", None),
        ("tiny-uri@2.1.7", "tiny-uri", None),
        ("@inky/uri@1.0.0", "@inky/uri", "npm"),
        ("pkg:npm/%40inky/uri@1.0.0", "@inky/uri", "npm"),
        ("pkg:golang/example.test/net@v0.1.0#html", "example.test/net/html", "Go"),
        ("pkg:maven/org.example/ink@1", "org.example:ink", "Maven"),
        ("pkg:rpm/os/python3-ink@1", "ink", "PyPI"),
        ("pkg:broken", "pkg:broken", None),
        ("bundled(golang(example.test/net))", "example.test/net", "Go"),
        ("bundled(nodejs-tiny-uri)", "tiny-uri", "npm"),
        ("bundled(python3.13dist(ink))", "ink", "PyPI"),
        ("crate(ink/default)", "ink", "crates.io"),
        ("Tiny::URI", "Tiny::URI", "CPAN"),
    ],
)
def test_spellings(text, name, ecosystem):
    assert Component.parse(text) == Component(name, ecosystem)


@pytest.mark.parametrize(
    ("left", "right", "same", "overlap"),
    [
        ("Tiny_URI", "pkg:pypi/tiny.uri", True, True),
        ("tiny_uri", "pkg:npm/tiny-uri", False, False),
        ("pkg:cargo/tar", "pkg:npm/tar", False, False),
        ("example.test/jwt/v5/parser", "example.test/jwt/v4", False, True),
        ("example.test/net", "example.test/netx", False, False),
        ("@inky", "@inky/uri", False, True),
    ],
)
def test_identity(left, right, same, overlap):
    for first, second in ((left, right), (right, left)):
        assert Component.parse(first).is_same(Component.parse(second)) is same
        assert Component.parse(first).overlaps(Component.parse(second)) is overlap


@pytest.mark.parametrize(
    ("name", "package", "version", "expected"),
    [
        ("Python", "python3.13", "3.13.1", True),
        ("nodejs", "nodejs22", "22.1.0", True),
        ("pkg:pypi/tiny-uri", "python-tiny_uri", "1.0", True),
        ("pkg:npm/tiny-uri", "python-tiny-uri", "1.0", False),
        ("libssh", "libssh2", "1.11.0", False),
        ("libyaml", "python-yaml", "6.0", False),
    ],
)
def test_whether_a_name_is_the_package(name, package, version, expected):
    assert Component.parse(name).is_package(package, version) is expected
