import pytest

from cve_agent.package.shipping.stale import Stale, stale_outputs
from tests.support.trees import Tree, scripts

BUILD = "%build\n%configure\n%make_build"


def stale(changed, files, sections=BUILD):
    return stale_outputs(Tree(dict.fromkeys(changed, "") | files), scripts(sections), changed)


@pytest.mark.parametrize(
    ("source", "output", "files"),
    [
        ("lib/Makefile.am", "lib/Makefile.in", {}),
        ("lib/list.inc", "lib/Makefile.in", {"lib/Makefile.am": "include list.inc\n"}),
        ("configure.ac", "configure", {}),
        ("m4/ink.m4", "configure", {}),
        ("src/parse.y", "src/parse.c", {}),
        ("src/scan.l", "src/lex.yy.c", {}),
        ("ink/fast.pyx", "ink/fast.cpp", {}),
        ("words.gperf", "words.h", {}),
        ("api/ink.proto", "gen/ink.pb.go", {}),
        ("ink.h.in", "ink.h", {}),
        ("src/ink.ts", "lib/ink.js", {"package.json": "{}"}),
        ("ink.js", "ink.min.js", {}),
        ("lib/ink.js", "dist/bundle.js", {"package.json": "{}"}),
        ("ops.def", "table.c", {"table.c": "/* Generated from ops.def; do not edit. */"}),
    ],
)
def test_a_shipped_output_is_left_behind(source, output, files):
    assert stale([source], {output: ""} | files) == [Stale(source, output, used=True)]
    assert stale([source, output], files) == []


@pytest.mark.parametrize(
    ("source", "output", "command"),
    [
        ("Makefile.am", "Makefile.in", "autoreconf -fi"),
        ("configure.ac", "configure", "NOCONFIGURE=1 ./autogen.sh"),
        ("src/parse.y", "src/parse.c", "rm -f src/parse.[ch]"),
        ("src/parse.y", "src/parse.c", "bison -o src/parse.c src/parse.y"),
        ("ink/fast.pyx", "ink/fast.c", "find . -name '*.c' -delete"),
    ],
)
def test_unless_the_spec_renews_it(source, output, command):
    assert stale([source], {output: ""}, f"{BUILD}\n{command}") == []


@pytest.mark.parametrize("command", ["# bison parse.y", "echo bison parse.y", "bison other.y", "autoreconf"])
def test_another_command_renews_nothing(command):
    assert stale(["parse.y"], {"parse.c": ""}, f"{BUILD}\n{command}")


def test_a_build_without_configure_or_make_has_no_use_for_autotools():
    assert stale(["Makefile.am"], {"Makefile.in": ""}, "%build\n%cmake\n%cmake_build") == [
        Stale("Makefile.am", "Makefile.in", used=False)
    ]


def test_configure_writes_its_own_outputs():
    assert stale(["ink.h.in"], {"ink.h": "", "configure.ac": "AC_CONFIG_FILES([Makefile ink.h])"}) == []
