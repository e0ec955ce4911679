import json

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.services.feeds.dependencies import parse_dependencies

REQUIREMENTS = """# pinned
--index-url https://user:token@example.test/simple
Demo_Lib[extra] == 1.2 ; python_version >= "3" \\
    --hash=sha256:00  # via app
loose>=2
-r base.txt
git+https://token@example.test/tool.git
"""
GO_MOD = """module example.test/app
go 1.22
require example.test/one v1.0.0
require (
\texample.test/two v2.0.0+incompatible // indirect
\texample.test/local v0.1.0
)
exclude example.test/one v0.9.0
replace (
\texample.test/one => example.test/fork v1.0.1
\texample.test/two v1.0.0 => example.test/unused v9.0.0
\texample.test/local => ../local
)
"""
CARGO_LOCK = """[[package]]
name = "app"
version = "0.1.0"
[[package]]
name = "demo"
version = "1.2.0"
source = "registry+https://example.test/index"
"""
NPM_3 = {
    "lockfileVersion": 3,
    "packages": {
        "": {"name": "app", "version": "1.0.0"},
        "node_modules/a/node_modules/@demo/lib": {"version": "1.2.0"},
        "node_modules/alias": {"name": "real", "version": "2.0.0"},
        "node_modules/own": {"link": True},
    },
}
NPM_1 = {
    "lockfileVersion": 1,
    "dependencies": {
        "alias": {"version": "npm:@demo/lib@1.2.0", "dependencies": {"b": {"version": "file:b"}}}
    },
}
SPDX = {
    "spdxVersion": "SPDX-2.3",
    "packages": [
        {"name": purl, "externalRefs": [{"referenceType": "purl", "referenceLocator": purl}]}
        for purl in (
            "pkg:golang/example.test/x/net@v0.1.0",
            "pkg:rpm/example/demo@1-1",
            "pkg:maven/org.x/y@2",
        )
    ],
}
CYCLONEDX = {
    "bomFormat": "CycloneDX",
    "components": [{"name": "app", "components": [{"name": "lib", "purl": "pkg:npm/%40demo/lib@1.2.0"}]}],
}


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("name", "text", "expected", "skipped"),
    [
        ("requirements-dev.txt", REQUIREMENTS, ["demo-lib 1.2 (PyPI)"], 3),
        ("go.mod", GO_MOD, ["example.test/fork 1.0.1 (Go)", "example.test/two 2.0.0+incompatible (Go)"], 2),
        ("a/Cargo.lock", CARGO_LOCK, ["demo 1.2.0 (crates.io)"], 0),
        ("package-lock.json", json.dumps(NPM_3), ["@demo/lib 1.2.0 (npm)", "real 2.0.0 (npm)"], 0),
        ("package-lock.json", json.dumps(NPM_1), ["@demo/lib 1.2.0 (npm)"], 1),
        ("app.spdx.JSON", json.dumps(SPDX), ["example.test/x/net 0.1.0 (Go)", "org.x:y 2 (Maven)"], 1),
        ("bom.json", json.dumps(CYCLONEDX), ["@demo/lib 1.2.0 (npm)"], 1),
    ],
)
def test_exact_versions_are_read_and_the_rest_is_reported(saved, name, text, expected, skipped):
    manifest = parse_dependencies(name, saved(text).encode())
    assert [str(dependency) for dependency in manifest.dependencies] == expected
    assert len(manifest.skipped) == skipped
    assert "token" not in str(manifest.skipped)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("poetry.lock", CARGO_LOCK.encode(), "is not an SPDX"),
        ("package.json", b'{"dependencies": {}}', "is not an SPDX"),
        ("package-lock.json", b'{"lockfileVersion": 3, "pack', "damaged"),
        ("package-lock.json", b'{"lockfileVersion": 3, "packages": 1}', "malformed"),
        ("bom.json", b"[" * 100_000, "nested too deeply"),
        ("requirements.txt", "a==1".encode("utf-16"), "save it as UTF-8"),
        ("go.mod", b"require (\n a v1\n", "ends inside"),
        ("go.mod", b"hello", "line 1"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_with_the_cause(name, data, message):
    with pytest.raises(Unsupported, match=message):
        parse_dependencies(name, data)
