import json

import pytest

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.upstream.advice import Pin, update_advice, vendored_pins
from cve_agent.services.feeds.advisory import Advisory
from cve_agent.services.feeds.dependencies import Dependency
from tests.support.packages import make_package


def advisory(product, ecosystem, *ranges):
    spans = [{"kind": "semver", "introduced": start, "fixed": end} for start, end in ranges]
    return Advisory(
        source="osv", id="X", affected=[{"product": product, "ecosystem": ecosystem, "ranges": spans}]
    )


def advice(**arguments):
    return update_advice("quill2.4", "2.4.1", "quill.spec", **arguments)


def pinned(version):
    return [Pin(Dependency(ecosystem="npm", name="tiny-uri", version=version), "package-lock.json")]


@pytest.mark.parametrize(
    "arguments",
    [
        {"fixed_in": ["2.3.9, v2.4.10; 2.5.0."]},
        {"fixed_in": ["2.4.9"], "advisories": [advisory("Quill", None, ("2.4.0", "2.4.10"))]},
        {"advisories": [advisory("libquill", None, (None, "2.4.10"))], "products": ["libquill"]},
    ],
)
def test_a_fixed_release_on_the_shipped_line(arguments):
    assert (
        advice(**arguments)
        == "Update quill2.4 from 2.4.1 to the fixed release 2.4.10 (Version in quill.spec)."
    )


@pytest.mark.parametrize(
    "arguments",
    [
        {"fixed_in": ["2.5.0", "2.41.3", "n/a", "2.4.x"]},
        {"fixed_in": ["2.4.1"]},
        {"fixed_in": ["2.4.2"], "component": "tiny-uri"},
        {"advisories": [advisory("quill", None, (None, "2.4.*"), (None, "2.4.x"))]},
        {"advisories": [advisory("other", None, (None, "2.4.2"))]},
    ],
)
def test_no_advice_without_such_a_release(arguments):
    assert advice(**arguments) is None


@pytest.mark.parametrize(
    ("version", "target"),
    [("1.0.0", "1.5.0"), ("1.5.0-rc.1", "1.5.0"), ("2.1.7", "2.3.0"), ("1.5.2", None), ("2.3.0", None)],
)
def test_the_end_of_the_dependencys_own_range(version, target):
    branches = advisory("tiny-uri", "npm", ("2.0.0", "2.3.0"), (None, "1.5.0"))
    for source in ({"advisories": [branches]}, {"component": "tiny-uri", "fixed_in": ["1.5.0, 2.3.0"]}):
        said = advice(pins=pinned(version), **source)
        assert f"from {version} to {target} in package-lock.json" in said if target else said is None


def test_a_version_before_the_flaw_or_a_namesake_needs_no_update():
    assert advice(pins=pinned("1.0.0"), advisories=[advisory("tiny-uri", "npm", ("2.0.0", "2.3.0"))]) is None
    assert (
        advice(pins=pinned("1.0.0"), advisories=[advisory("tiny-uri", "crates.io", (None, "2.3.0"))]) is None
    )


def test_every_file_that_pins_a_dependency_is_named(tmp_path):
    files = {
        "go.mod": "module quill\nrequire example.test/net v0.17.0\n",
        "vendor/modules.txt": "# example.test/net v0.17.0\n## explicit\nexample.test/net/html\n",
        "vendor/other/go.mod": "module other\nrequire example.test/net v0.1.0\n",
        "rust/Cargo.lock": '[[package]]\nname = "inky"\nversion = "0.3.1"\nsource = "registry+x"\n',
        "web/package-lock.json": json.dumps(
            {"lockfileVersion": 3, "packages": {"node_modules/uri": {"version": "2.1.7"}}}
        ),
        "broken/Cargo.lock": "[[",
    }
    checkout = make_package(tmp_path / "quill", files, preamble="Provides: bundled(crate(inky)) = 0.3.1")
    (checkout.directory / "go-vendor-tools.toml").write_text("[archive]\n")
    with PackageSource(checkout) as source:
        pins = vendored_pins(source)
    for flaw, expected in [
        (
            advisory("example.test/net", "Go", (None, "0.23.0")),
            "from v0.17.0 to v0.23.0 in go.mod, vendor/modules.txt, go-vendor-tools.toml, and",
        ),
        (advisory("inky", "crates.io", (None, "0.3.4")), "to 0.3.4 in rust/Cargo.lock, quill.spec, and"),
        (advisory("uri", "npm", (None, "2.3.0")), "to 2.3.0 in web/package-lock.json, and"),
    ]:
        said = advice(pins=pins, advisories=[flaw])
        assert expected in said
        assert said.count("Update") == 1
