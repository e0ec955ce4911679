import gzip
import json
from dataclasses import replace

import pytest

from cve_agent.package.components import search
from cve_agent.package.components.survey import Survey, surveys
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from tests.support.packages import add_source, make_package, make_patch, tarball
from tests.support.sbom import Sbom

TEXT, NET = "golang.org/x/text", "golang.org/x/net"
C = {"src/main.c": "int main(void) { return 0; }\n", "README": "hello\n"}
PATCH = {"feature.patch": make_patch(C, {"src/main.c": "int main(void) { return 1; }\n"})}
SERVER = 'package main\n\nimport (\n\t"net/http"\n)\n\nvar _ = http.ListenAndServe("", http.StatusOK)\n'


def go(module=TEXT, version="v0.14.0", replacement=""):
    arrow = f" => {replacement}" if replacement else ""
    replace = f"replace {module}{arrow}\n" if replacement else ""
    return {
        "README": "hello\n",
        "go.mod": f"module example.test/quill\n\nrequire {module} {version}\n{replace}",
        "main.go": 'package main\n\nimport "net/http"\n\nvar ok = http.StatusOK\n',
        "vendor/modules.txt": f"# {module} {version}{arrow}\n## explicit\n{module}/part\n",
        f"vendor/{module}/part/part.go": "package part\n",
    }


def in_go(name, version, where="binary"):
    return name, version, {"purl": f"pkg:golang/{name}@{version}", "path": "/usr/bin/quill", "where": where}


def in_buildroot(name):
    return name, "1.0", {"purl": f"pkg:rpm/os/{name}@1.0", "where": "buildroot"}


def npm(name, version, folder="node_modules"):
    return {f"{folder}/{name}/package.json": json.dumps({"name": name, "version": version})}


def npm_lock(name, **entry):
    return {
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": {f"node_modules/{name}": entry}})
    }


@pytest.fixture
def look(tmp_path):
    def look(name, files=C, listed=(), *, package="quill", sbom=None, built=None, sources=None, **spec):
        directory = tmp_path / str(len(list(tmp_path.iterdir()))) / package
        checkout = make_package(directory, files, name=package, **spec)
        for filename, data in (sources or {}).items():
            add_source(directory, filename, data)
        built = built or f"{package}-{spec.get('version', '1.0')}-3.hum1"
        document = Sbom(built) if sbom is None else sbom
        for entry, version, options in listed:
            document.add(entry, version, **options)
        with PackageSource(checkout) as source:
            index = SbomIndex(document.bytes()) if document else None
            found = surveys([name, "unrelated"], package, source, index, built)[0]
        assert Survey.model_validate_json(found.model_dump_json()) == found
        return found

    return look


@pytest.mark.parametrize(
    "name",
    [
        NET,
        f"{NET}/html",
        "github.com/golang-jwt/jwt/v5",
        "github.com/pkg/errors",
        "pkg:npm/%40inky/uri@1.0.0",
        "@inky",
        "libexpat",
        "org.example.ink:ink-core",
    ],
)
def test_a_component_that_is_nowhere_is_absent(look, name):
    prep = "%autosetup -p1\nsed -i s/hello/hi/ README"
    found = look(name, go(), [in_go(TEXT, "v0.14.0"), in_go("stdlib", "go1.22.1")], prep=prep)
    assert found == Survey(name=name)
    assert found.why_not_absent() is None
    assert "no copy" in found.why_not_outside(["< 1.0"])


@pytest.mark.parametrize(
    ("name", "package", "reason"),
    [
        ("quill", {}, "the package itself"),
        ("https://github.com/example-org/quill.git", {}, "the package itself"),
        ("example.test/quill/server", {"files": go()}, "the package itself"),
        (f"{TEXT}/language", {"files": go()}, "0.14.0 (go.mod)"),
        ("x/text", {"files": go()}, "0.14.0 (go.mod)"),
        ("example.test/jwt", {"files": go("example.test/jwt/v4", "v4.5.0")}, "4.5.0"),
        ("github.com/golang-jwt/jwt", {"files": go("github.com/other/jwt-go", "v3.2.0")}, "is named in"),
        ("tiny-uri", {"listed": [("tiny-uri", "1.0.0", {"where": "source"})]}, "the SBOM"),
        ("tiny-uri", {"files": C | {"dist/app.js": "new TinyURI()"}}, "dist/app.js"),
        ("python3-tiny-uri", {"files": C | {"lib/tiny_uri/x.py": ""}}, "lib/tiny_uri/x.py"),
        ("Tiny::URI", {"files": C | {"lib/Tiny/URI.pm": ""}}, "lib/Tiny/URI.pm"),
        ("@inky/*", {"files": C | npm("@inky/uri", "1.0.0")}, "1.0.0"),
        ("libpng16", {"files": C | {"src/a.c": "#include <png.h>"}}, "src/a.c"),
        ("xz-utils", {"files": C | {"src/xz_decode.c": ""}}, "src/xz_decode.c"),
        ("github.com/libexpat/libexpat", {"files": C | {"lib/pyexpat.c": ""}}, "lib/pyexpat.c"),
        ("The Expat parser 2.1", {"files": C | {"expat/x.c": ""}}, "expat/x.c"),
        ("expat", {"preamble": "Provides: bundled(expat)"}, "bundled()"),
        ("expat", {"preamble": "%global a ex\nBuildRequires: pkgconfig(%{a}pat)"}, "dependency on"),
        ("expat", {"preamble": "Source1: data.js", "sources": {"data.js": b"expat"}}, "data.js"),
        (NET, {"listed": [in_buildroot("golang-x-net-devel")]}, "the SBOM's golang-x-net-devel"),
        (NET, {"preamble": "BuildRequires: golang(example.test/web)"}, "compiles in"),
        (f"{NET}/http2", {"files": go()}, "standard library has its own copy"),
        (NET, {"files": go() | {"a.go": SERVER}}, "a.go uses net/http"),
        ("github.com/golang/net", {"files": go() | {"vendor/a.test/b/c.go": SERVER}}, "c.go uses net/http"),
        (
            "golang-x-net",
            {"files": {"a.go": 'import web "net/http"\nvar _ = http.StatusOK'}},
            "uses net/http",
        ),
        (f"pkg:golang/{NET}", {"files": {"a.go": 'import _ "net/http/pprof"'}}, "uses net/http/pprof"),
        ("https://github.com/golang/net/issues/7", {"files": {"a.go": 'import ("os"; "net")'}}, "uses net,"),
        ("golang.org/x/crypto", {"files": {"a.go": 'import "crypto/tls"'}}, "uses crypto/tls"),
        ("encoding/gob", {"files": go()}, "Go standard library"),
        ("Go standard library", {"files": {"a.go": ""}}, "Go standard library"),
        ("pkg:golang/stdlib", {"files": go()}, "Go standard library"),
        ("expat", {"sbom": False}, "no SBOM"),
        ("expat", {"sbom": Sbom("quill-1.0-2.hum1")}, "no SBOM"),
        ("expat", {"sbom": Sbom("quill-1.0-3.hum1", scan_binaries=False)}, "every binary RPM"),
        ("expat", {"built": "quill-0.9-1.hum1"}, "the build is quill-0.9"),
        ("expat", {"files": C | {"deps/all.tar.gz": tarball(C)}}, "deps/all.tar.gz is packed"),
        ("expat", {"files": C | {"assets.bin": gzip.compress(b"x")}}, "assets.bin is packed"),
        ("expat", {"files": C | {"lib/parser": b"\0asm"}}, "lib/parser is packed"),
        ("expat", {"preamble": "Source1: d.tgz", "sources": {"d.tgz": tarball(C)}}, "d.tgz is packed"),
        ("expat", {"prep": "%autosetup\n./fetch.sh"}, "may change"),
        ("expat", {"prep": "%setup -q -n elsewhere"}, "cannot be prepared"),
        ("x509", {"files": go()}, "Go standard library"),
        ("libjpeg-turbo", {"files": C | {"libjpeg/a.c": ""}}, "libjpeg/a.c"),
        ("lodash.merge", {"files": C | {"js/lodash.js": ""}}, "js/lodash.js"),
        ("https://gitlab.example.test/DESK/libink2", {"files": C | {"ink/a.c": ""}}, "ink/a.c"),
        ("quill-server", {}, "a part of quill"),
        ("ink-codec", {"preamble": "Provides: bundled(ink)"}, "a part of ink"),
        ("https://ink.example.test/download/", {}, "not a name"),
        ("lib/renamed.c", {}, "not a name"),
        ("parse_glyph()", {}, "not a name"),
        ("n/a", {}, "not a name"),
        ("???", {}, "not a name"),
        ("", {}, "not a name"),
    ],
)
def test_absence_is_not_proved(look, name, package, reason):
    assert reason in look(name, **package).why_not_absent()


def test_a_name_that_only_the_metadata_has_is_a_trace(tmp_path):
    metadata = {"metadata/quill.json": b'{"upstream_repo": "https://forge.example.test/featherpen"}'}
    with PackageSource(replace(make_package(tmp_path / "quill", C), outside=metadata)) as source:
        assert surveys(["featherpen"], "quill", source, None, None)[0].traces == ["metadata/quill.json"]


def test_letters_that_spell_a_name_by_chance_are_no_trace(look):
    files = C | {"configure": "LIBS=-lxnet", "key.pem": f"{'Ab3' * 10}JwT{'9cD' * 10}\n"}
    assert look(NET, files).why_not_absent() is None
    assert look("jwt", files).why_not_absent() is None
    assert "key.pem" in look("jwt", files | {"key.pem": files["key.pem"] + "# for JWT"}).why_not_absent()


def test_a_source_that_one_architecture_unpacks_is_a_blind_spot(look):
    prep = "%setup -q\n%ifarch aarch64\ntar xf %{SOURCE1}\n%endif"
    more = {"more.tar.gz": tarball({"expat.c": ""}, "more")}
    assert (
        "architectures"
        in look("expat", prep=prep, preamble="Source1: more.tar.gz", sources=more).why_not_absent()
    )


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_FILE_BYTES"])
def test_a_search_that_was_cut_short_proves_nothing(look, monkeypatch, limit):
    monkeypatch.setattr(search, limit, 10)
    assert "larger than" in look("expat").why_not_absent()


EXPAT = {"files": C | {"expat/lib/expat.h": ""}, "preamble": "Provides: bundled(expat) = 2.6.0"}
PARTS = "#define XML_MAJOR_VERSION 2\n#define XML_MINOR_VERSION {}\n#define XML_MICRO_VERSION 0\n"


def stating(text, path="expat/lib/expat.h"):
    return EXPAT | {"files": EXPAT["files"] | {path: text, "expat/Changes": 'VERSION "2.6.0"'}}


STDLIB = {"files": go(), "listed": [in_go("stdlib", "go1.22.1")]}


@pytest.mark.parametrize(
    ("name", "package", "affected"),
    [
        (TEXT, {"files": go(), "listed": [in_go(TEXT, "v0.14.0")]}, "< 0.3.8"),
        (f"{TEXT}/language", {"files": go()}, "< 0.0.0-20200101000000-0123456789ab or >= 0.14.1, < 0.14.3"),
        (TEXT, {"files": go(version="v0.1.0", replacement=f"{TEXT} v0.14.0")}, "< 0.3.8"),
        (TEXT, {"files": go(version="v0.3.9-0.20240101000000-0123456789ab")}, "< 0.3.8"),
        ("example.test/dock", {"files": go("example.test/dock", "v24.0.9+incompatible")}, "< 24.0.9"),
        ("example.test/jwt", {"files": go("example.test/jwt/v5", "v5.2.2")}, "< 4.5.2; >= 5.0.0, < 5.2.2"),
        (
            TEXT,
            {"files": go(version="v0.0.0-20240101000000-0123456789ab")},
            "< 0.0.0-20200101000000-0123456789ab",
        ),
        ("net/http", STDLIB, "< 1.21.8 or >= 1.22.0-0, < 1.22.1"),
        ("tiny-uri", {"files": npm("tiny-uri", "2.3.0") | npm("@types/tiny-uri", "1.0.0")}, "< 2.3.0"),
        ("expat", EXPAT, "2.0 through 2.5.0"),
        ("quill", {}, ">= 2.0, < 2.4"),
        ("quill", {}, ">= 1.2.3, < 1.2.7 or >= 1.4.0, < 1.4.2"),
        ("quill", {}, ">= 1.2.3, < 1.2.7"),
        ("quill", {"version": "1.2.6"}, ">= 1.2.0, < 1.2.5 or >= 1.4.0, < 1.4.2"),
        ("quill", {"version": "1.6.1"}, "< 1.5.0 or >= 2.0.0, < 2.3.0"),
        ("expat", stating('#define EXPAT_VERSION "2.6.0"'), ">= 2.6.1, < 2.6.3"),
        ("expat", stating(PARTS.format(6)), "< 2.6.0"),
        (NET, {"files": go(NET, "v0.30.0") | {"a_test.go": SERVER, "a.go": 'import "os"'}}, "< 0.23.0"),
        (f"{NET}/html", {"files": go(NET, "v0.30.0") | {"a.go": SERVER}}, "< 0.23.0"),
        ("Quill", {"patches": PATCH, "sbom": False}, "< 1.0.0"),
        ("quill", {"package": "quill22", "version": "22.4.1", "release": "0.2%{?dist}"}, "< 22.4"),
        ("quill", {"version": "1.1.1k"}, "< 1.1.1j"),
        ("quill", {"files": go(), "listed": [in_go("example.test/quill", "UNKNOWN")]}, "< 0.9.0"),
        ("Tiny::URI", {"package": "perl-Tiny-URI", "version": "1.5"}, "< 1.45"),
    ],
)
def test_every_copy_is_outside_the_ranges(look, name, package, affected):
    assert look(name, **package).why_not_outside([affected]) is None


URI = npm("tiny-uri", "2.3.0")
CRATE = '[[package]]\nname = "inky"\nversion = "0.4.0"\nsource = "{}"\n'


@pytest.mark.parametrize(
    ("name", "package", "affected", "reason"),
    [
        ("quill", {}, "", "not understood"),
        ("quill", {}, "< 0.9 and the 1.x series", "not understood"),
        ("quill", {}, "<= 1.0.0", "is in an affected range"),
        ("quill", {"version": "1.3.1"}, ">= 1.2.0, < 1.2.5 or >= 1.4.0, < 1.4.2", "between two"),
        ("quill", {"version": "2.1.0"}, "< 1.9.4 or >= 3.0.0", "between two"),
        ("quill", {}, ">= 1.4.0, < 1.4.2 or >= 1.2.0, < 1.2.5", "from 1.2.0, so older lines"),
        ("quill", {}, ">= 2.0, < 2.4 or >= 3.0.0", "older lines may be left out"),
        ("quill", {}, "1.4 through 1.4.7; 1.6 through 1.6.2", "older lines may be left out"),
        ("expat", stating(PARTS.format(4)), "< 2.5.0", "own files say 2.4.0"),
        ("expat", stating('#define EXPAT_VERSION "2.4.1"'), "< 2.5.0", "own files say 2.4.1"),
        ("expat", stating("AC_INIT([expat], [2.4.1])", "expat/configure.ac"), "< 2.5.0", "say 2.4.1"),
        ("expat", stating("2.7.1\n", "expat/VERSION"), ">= 2.7.1, < 2.7.3", "say 2.7.1"),
        ("expat", EXPAT, ">= 2.6.1, < 2.6.3", "no file of the copy confirms"),
        (NET, {"files": go(NET, "v0.30.0") | {"a.go": SERVER}}, "< 0.23.0", "a.go uses net/http"),
        ("quill", {"version": "1.5"}, ">= 1.45, < 1.62", "cannot be ordered"),
        ("quill", {"version": "1.5.3"}, "1.0 through 1.5", "ends with 1.5"),
        ("quill", {"version": "7.1.1.40"}, "< 7.1.1-47", "cannot be ordered"),
        ("quill", {"version": "20240101"}, "< 3.1", "cannot be ordered"),
        ("quill", {"version": "2.0~rc1"}, ">= 2.0, < 2.1", "snapshot or pre-release"),
        ("quill", {"version": "1.0^20240101git1"}, ">= 1.1, < 1.2", "snapshot or pre-release"),
        ("quill", {"release": "0.3.rc1%{?dist}"}, "< 1.0", "the Release"),
        ("quill", {"built": "quill-0.9-1.hum1"}, "< 1.0", "the build is"),
        ("quill", {"patches": PATCH}, ">= 2.0, < 2.4", "feature.patch may have backported"),
        ("quill", {"patches": {"Revert-check.patch": PATCH["feature.patch"]}}, "< 1.0", "reverts"),
        ("quill", {"files": C | {"third_party/quill/a.c": ""}}, "< 1.0", "another copy"),
        ("quill", {"preamble": "Provides: bundled(quill) = 0.5"}, "< 1.0", "0.5 (bundled()"),
        ("quill", EXPAT, ">= 2.0.0, < 2.6.1", "the bundled expat"),
        ("lz4", {"package": "python-lz4", "version": "4.3.3"}, "< 1.9.4", "another project's"),
        ("libssh", {"package": "libssh2", "version": "1.11.0"}, "< 0.10.6", "no copy"),
        ("pkg:npm/quill", {}, "< 0.9.0", "no copy"),
        ("expat", {"version": "3.0"}, "< 2.5.0", "no copy"),
        ("expat", EXPAT | {"sbom": False}, "< 2.5.0", "no SBOM"),
        ("expat", EXPAT | {"preamble": "Provides: bundled(expat)"}, "< 2.5.0", "is not known"),
        ("expat", EXPAT | {"preamble": "Provides: bundled(expat) >= 2.6.0"}, "< 2.5.0", "is not known"),
        ("expat", EXPAT | {"files": {"expat-2.4.1/a.c": ""}}, "< 2.5.0", "own files say 2.4.1"),
        ("expat", EXPAT | {"files": {"expat/a.c": "", "old/libexpat/a.c": ""}}, "< 2.5.0", "old/libexpat"),
        (
            "expat",
            EXPAT | {"preamble": f"{EXPAT['preamble']}\nRequires: expat-libs"},
            "< 2.5.0",
            "depends on",
        ),
        (TEXT, {"files": go(), "listed": [in_go(TEXT, "v0.3.0")]}, "< 0.3.8", "v0.3.0 (the SBOM"),
        (TEXT, {"files": go(replacement=f"{TEXT} v0.3.0")}, "< 0.3.8", "0.3.0 (go.mod)"),
        (TEXT, {"files": go(replacement="example.test/fork v0.20.0")}, "< 0.3.8", "is not known"),
        (TEXT, {"files": go(replacement="./fork")}, "< 0.3.8", "is not known"),
        (TEXT, {"files": go(), "prep": "%autosetup\nsed -i s/14/3/ go.mod"}, "< 0.3.8", "is not known"),
        (TEXT, {"files": go() | {f"forked/{TEXT}/a.go": ""}}, "< 0.3.8", f"forked/{TEXT}"),
        (TEXT, {"files": go() | {"tool/go.mod": "not a go.mod"}}, "< 0.3.8", "tool/go.mod cannot be read"),
        (TEXT, {"files": go(version="v0.0.0-20240101000000-0123456789ab")}, ">= 0.5.0, < 0.7.0", "snapshot"),
        (TEXT, {"files": go(version="v0.3.8-0.20240101000000-0123456789ab")}, "<= 0.3.7", "between two"),
        ("example.test/jwt", {"files": go("example.test/jwt/v5", "v5.0.0")}, "< 4.5.2", "major version"),
        ("example.test/jwt/v5", {"files": go("example.test/jwt/v4", "v4.0.0")}, ">= 5.0.0", "major version"),
        ("net/http", STDLIB, ">= 1.22.0-0, < 1.22.2", "is in an affected range"),
        ("net/http", {"files": go()}, "< 0.9.0", "no copy"),
        ("image", STDLIB, "< 1.3.0", "no copy"),
        ("golang protobuf", STDLIB, "< 1.3.2", "no copy"),
        ("crypto/ssh", STDLIB, "< 0.31.0", "another project's"),
        (TEXT, {"files": go(version="v0.0.0")}, ">= 0.5.0, < 0.7.0", "is not known"),
        ("quill", {"version": "5.0.90"}, ">= 5.1.0, < 5.1.2", "pre-release"),
        ("dotnet", {"package": "dotnet8.0", "version": "8.0.100"}, "< 8.0.5", "the SDK's version"),
        ("expat", EXPAT | {"preamble": "Provides: bundled(expat) = %{version}"}, ">= 2.0", "is not known"),
        ("tiny-uri", {"files": URI | {"docs/tiny-uri.js": ""}}, "< 2.3.0", "docs/tiny-uri.js"),
        (f"{NET}/http2", {"files": go(NET, "v0.30.0")}, "< 0.23.0", "standard library has its own copy"),
        (
            "tiny-uri",
            {"files": URI | npm("tiny-uri", "1.0.0", "node_modules/a/node_modules")},
            "< 2.3.0",
            "1.0.0",
        ),
        (
            "tiny-uri",
            {"files": URI | npm("tiny-uri", None, "node_modules/a/compiled")},
            "< 2.3.0",
            "not known",
        ),
        ("tiny-uri", {"files": URI | npm("tiny-uri-es", "1.0.0")}, "< 2.3.0", "tiny-uri-es may be"),
        ("tiny-uri", {"files": URI | {"static/tiny-uri.min.js": ""}}, "< 2.3.0", "static/tiny-uri.min.js"),
        ("tiny-uri", {"files": URI | {"app.js": "tinyUri();" * 200}}, "< 2.3.0", "app.js names"),
        ("tiny-uri", {"files": URI | {"ui/yarn.lock": "tiny-uri@^1:"}}, "< 2.3.0", "ui/yarn.lock names"),
        ("tiny-uri", {"files": URI | {"cache/a.tgz": tarball(C)}}, "< 2.3.0", "is packed"),
        ("tiny-uri", {"files": npm("tiny-uri", "2.4.0-rc.1")}, "< 2.3.5", "pre-release"),
        ("tiny-uri", {"files": npm_lock("tiny-uri", version="2.3.0")}, "< 2.3.0", "only a lock file"),
        (
            "tiny-uri",
            {"files": URI | npm_lock("tiny-uri", version="2.3.0", resolved="git+ssh://example.test/a")},
            "< 2.3.0",
            "is not known",
        ),
        ("inky", {"files": npm("inky", "5.0.0") | {"node_modules/inky/inky.c": ""}}, "< 3.0.0", "no known"),
        ("inky", {"files": {"Cargo.lock": CRATE.format("git+x")}}, "< 0.3.0", "is not known"),
        (
            "inky",
            {
                "files": {"vendor/inky/Cargo.toml": '[package]\nname = "inky"\nversion = "0.4.0"'},
                "listed": [in_buildroot("rust-inky-devel")],
            },
            "< 0.3.0",
            "from its build environment",
        ),
    ],
)
def test_being_outside_the_ranges_is_not_proved(look, name, package, affected, reason):
    assert reason in look(name, **package).why_not_outside([affected])


def test_each_stated_range_counts_and_one_is_needed(look):
    found = look("quill")
    assert found.why_not_outside(["< 1.0.0", ">= 2.0.0"]) is None
    assert "is in an affected range" in found.why_not_outside(["< 0.9.0", ">= 1.0.0"])
    assert found.why_not_outside([]) == "no affected range is stated"


def test_only_the_sbom_or_bundled_shows_that_a_component_ships(look):
    assert look("expat", **EXPAT).ships
    assert look("expat", **EXPAT, prep="%setup -q -n elsewhere").ships
    assert look(TEXT, go(), [in_go(TEXT, "v0.14.0")]).ships
    assert not look(TEXT, go(), [in_go(TEXT, "v0.14.0", "source")]).ships


LANGUAGE = f"{TEXT}/language"


@pytest.mark.parametrize(
    "name",
    [
        LANGUAGE,
        f"pkg:golang/{LANGUAGE}",
        f"pkg:golang/{TEXT}#language",
        f"pkg:golang/{TEXT}@v0.14.0#language",
    ],
)
def test_a_go_package_that_its_module_is_vendored_without(look, name):
    assert look(name, go(), [in_go(TEXT, "v0.14.0")]).why_not_left_out() is None


@pytest.mark.parametrize("name", [f"pkg:golang/{TEXT}", f"pkg:golang/{TEXT}@v0.1.0?type=module"])
def test_a_package_url_is_surveyed_as_its_name(look, name):
    assert look(name, go()).why_not_outside(["< 0.3.8"]) is None


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        (TEXT, {}, f"holds {TEXT}"),
        (f"{TEXT}/part", {}, "is vendored"),
        (f"{TEXT}/part/inner", {}, "may hold that code"),
        (f"{TEXT}/part.Parse", {}, "not known to be a package"),
        (f"{TEXT}/issues/12", {}, "not known to be a package"),
        (f"{TEXT}/v2/language", {}, "not known to be a package"),
        (f"https://{LANGUAGE}", {}, "not a Go package"),
        (f"{TEXT}/unicode/norm", {}, "standard library has its own copy"),
        (LANGUAGE, {"files": go() | {f"vendor/{LANGUAGE}/tags/a.go": ""}}, "may hold that code"),
        (LANGUAGE, {"files": go() | {"a.go": f'import "{LANGUAGE}"'}}, "a.go imports"),
        (LANGUAGE, {"files": go() | {"third_party/x/text/a.go": ""}}, "no known version"),
        (LANGUAGE, {"files": go() | {"tools/go.mod": go(version="v0.9.0")["go.mod"]}}, "does not show"),
        (LANGUAGE, {"files": go(replacement="example.test/fork v0.1.0")}, "a replacement"),
        (LANGUAGE, {"listed": [in_go(TEXT, "v0.9.0")]}, "the SBOM"),
        (LANGUAGE, {"sbom": False}, "no SBOM"),
    ],
)
def test_a_go_package_that_may_still_be_built(look, name, options, reason):
    assert reason in look(name, **{"files": go()} | options).why_not_left_out()
