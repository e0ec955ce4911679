"""The guard against gcc: it declines what does not compile, passes what does, and adds needed headers."""

import subprocess

import pytest

from benchmarks.standard_names import c_names
from cve_agent.remedies.backport.guard.c_standard import headers_of, is_extension
from cve_agent.remedies.backport.outcome import Change, Declined
from cve_agent.services.forges.fix import Fix
from tests.support.packages import make_fix, make_patch, outcome_of, patched_by_hand, write_change

FUNCTION = "int load(int n)\n{\n    int sum = n;\n    sum += 1;\n    sum += 2;\n@    return sum;\n}\n"
CLASSES = (
    "class Base {\n protected:\n  int depth;\n};\n"
    "class Sheet {\n public:\n  int limit();\n};\n"
    "class Page : Base {\n public:\n"
    "  int load(int n);\n  int rows(int from, int to = 0);\n  Page *next;\n};\n"
)
METHOD = '#include "a.h"\n\n' + FUNCTION.replace("int load", "int Page::load")
CAP = "    sum %= LIMIT;\n"
HELPER = "static int cap(int n)\n{\n    return n % 9;\n}\n\n"


def c(above="", header=None, code=FUNCTION):
    return (
        {"a.c": above + code} if header is None else {"a.c": '#include "a.h"\n' + above + code, "a.h": header}
    )


def cpp():
    return {"a.cc": METHOD, "a.h": CLASSES}


def versions(files, lines):
    return tuple({path: text.replace("@", new) for path, text in files.items()} for new in ("", lines))


def compiles(files, folder):
    folder.mkdir()
    for path, content in files.items():
        (folder / path).write_bytes(content if isinstance(content, bytes) else content.encode())
    unit = ["g++", "a.cc"] if "a.cc" in files else ["gcc", "-Werror=implicit-function-declaration", "a.c"]
    return subprocess.run([*unit, "-fsyntax-only"], cwd=folder, capture_output=True).returncode == 0


def saved(before, after):
    """With no way to read upstream's files."""
    return Fix(make_patch(before, after), "fix.patch")


BROKEN = {
    "another system": (c("#ifdef _WIN32\n#define LIMIT 9\n#endif\n"), CAP, "`LIMIT`"),
    "if 0": (c(header="#if 0\nenum { LIMIT = 9 };\n#endif\n"), CAP, "`LIMIT`"),
    "an option": (c(header="#ifdef WITH_CAP\n#define LIMIT 9\n#endif\n"), CAP, "#if defined(WITH_CAP)"),
    "only tested": (c("#ifdef LIMIT\n#endif\n"), CAP, "`LIMIT`"),
    "header of another system": (
        c('#ifdef _WIN32\n#include "w.h"\n#endif\n') | {"w.h": "#define LIMIT 9\n"},
        CAP,
        "`LIMIT`",
    ),
    "helper under an option": (c(f"#ifdef WITH_CAP\n{HELPER}#endif\n"), "    sum = cap(n);\n", "`cap`"),
    "helper further down": (c(code=FUNCTION + HELPER), "    sum = cap(n);\n", "further down"),
    "macro arguments": (c("#define CAP(n) ((n) % 9)\n"), "    sum = CAP(n, 9);\n", "2 arguments"),
    "local": (c(), "    int sum = 0;\n", "variable `sum` a second time"),
    "parameter": (c(), "    int n = 0;\n", "variable `n` a second time"),
    "label": (c(code=FUNCTION.replace("    sum += 1", "out:\n    sum += 1")), "out:\n", "label `out`"),
    "case": (
        c(code="int f(int n)\n{\n    switch (n) {\n    case 1:\n        n++;\n@    }\n    return n;\n}\n"),
        "    case 1:\n        return 0;\n",
        "`case 1`",
    ),
    "field": (c(code="struct a {\n    int size;\n    int used;\n@};\n"), "    long size;\n", "field `size`"),
    "enumerator": (c(code="enum {\n    LOW,\n    HIGH,\n@};\n"), "    LOW = 4,\n", "`LOW`"),
    "local named like libc": (c("#include <strings.h>\n"), "    sum %= index;\n", "`index`"),
    "extension": (c("#include <string.h>\n"), '    sum += !strchrnul("a", n);\n', "_GNU_SOURCE"),
    "local of an unused macro": (c("#define LOCALS int most = 9\n"), "    sum %= most;\n", "`most`"),
    "method of another class": (cpp(), "    sum %= limit();\n", "`Page` lacks"),
    "method through a member": (cpp(), "    sum %= next->limit();\n", "`Page` lacks"),
    "undeclared method": (
        {"a.cc": METHOD.replace("@", "") + "@", "a.h": CLASSES},
        "int Page::limit()\n{\n    return 9;\n}\n",
        "`Page` lacks",
    ),
    "method arguments": (cpp(), "    sum %= rows(1, 2, 3);\n", "3 arguments"),
}
SOUND = {
    "both branches": (c(header="#ifdef BIG\n#define LIMIT 99\n#else\n#define LIMIT 9\n#endif\n"), CAP),
    "include guard": (c(header="#ifndef A_H\n#define A_H\n#define LIMIT 9\n#endif\n"), CAP),
    "same option": (
        c("#if defined(WITH_CAP) || defined(BIG)\n#define LIMIT 9\n#endif\n"),
        f"#ifdef WITH_CAP\n{CAP}#endif\n",
    ),
    "option that is set": (
        c(header="#define WITH_CAP 1\n", above="#if WITH_CAP\n#define LIMIT 9\n#endif\n"),
        CAP,
    ),
    "option that old code needs": (
        c("int most = MOST;\n", "#ifndef NO_CAP\n#define MOST 1\n#define LIMIT 9\n#endif\n"),
        CAP,
    ),
    "debug switch": (c(), "#ifdef DEBUG_LOAD\n    sum = 0;\n#endif\n"),
    "parameter of a macro": (
        c(
            "#define LOADER(name) int name(int n, int most)\n",
            code=FUNCTION.replace("int load(int n)", "LOADER(load)"),
        ),
        "    sum %= most;\n",
    ),
    "local of a nested macro": (
        c(
            header="#define MOST int most = 9\n#define LOCALS MOST\n",
            code=FUNCTION.replace("{", "{\n    LOCALS;"),
        ),
        "    sum %= most;\n",
    ),
    "loop macro": (c("#define EACH(i, n) for (int i = 0; i < n; i++)\n"), "    EACH(k, n) { sum += k; }\n"),
    "function that a macro opens": (
        c(
            header="#define START_TEST(name) void name(void)\n#define END_TEST\n",
            code="START_TEST(one)\n{\n}\nEND_TEST\n@",
        ),
        "START_TEST(two)\n{\n}\nEND_TEST\nvoid all(void)\n{\n    two();\n}\n",
    ),
    "include guard above code": (
        c(header="#ifndef A_H\n#define A_H\nenum { LIMIT = 9 };\n#endif\nint A_H_;\n"),
        CAP,
    ),
    "argument that is dropped": (
        c(f"#ifdef BIG\n{HELPER}#define TRACE(x) x\n#else\n#define TRACE(x)\n#endif\n"),
        "    TRACE(cap(n));\n",
    ),
    "label of a macro": (
        c("#define END out: ;\n", code=FUNCTION.replace("@", "@    END\n")),
        "    if (n) goto out;\n",
    ),
    "field of the system": (c("#include <sys/utsname.h>\n"), "    struct utsname u; sum = *u.sysname;\n"),
    "member that a macro takes": (
        c("struct {\n    int most;\n} all;\n#define OPTION(name) all.name\n"),
        "    sum %= OPTION(most);\n",
    ),
    "inner block": (c(), "    { int sum = 0; n = sum; }\n"),
    "header that brings another": (c("#include <inttypes.h>\n"), "    sum %= UINT16_MAX;\n"),
    "header of the project": (c(header="#include <limits.h>\n"), "    sum %= INT_MAX;\n"),
    "own definition": (c(header="typedef int bool;\n"), "    sum = (bool)n;\n"),
    "inherited member": (cpp(), "    sum %= depth + next->rows(1) + rows(1, 2);\n"),
}
HEADERLESS = {
    "type": (c(), "    sum = (uint32_t)n;\n", "<stdint.h>"),
    "macro": (c("#include <stdlib.h>\n"), "    sum %= SIZE_MAX;\n", "<stdint.h>"),
    "function": (c("#include <stdio.h>\n"), '    sum %= strlen("ab");\n', "<string.h>"),
    "errno": (c(header="int load(int n);\n"), "    errno = EINVAL;\n", "<errno.h>"),
    "bool": (c(), "    if (n) return false;\n", "<stdbool.h>"),
    "header for another system": (
        c("#ifdef _WIN32\n#include <limits.h>\n#endif\n"),
        "    sum %= INT_MAX;\n",
        "<limits.h>",
    ),
    "c++": (cpp(), "    sum %= std::numeric_limits<int>::max();\n", "<limits>"),
}


@pytest.mark.parametrize("case", BROKEN)
def test_what_gcc_rejects_is_declined(package, tmp_path, case):
    files, lines, named = BROKEN[case]
    before, after = versions(files, lines)
    assert compiles(before, tmp_path / "before") and not compiles(after, tmp_path / "after")

    outcome = outcome_of(package(before), saved(before, after))

    assert isinstance(outcome, Declined) and named in outcome.summary, outcome.summary


@pytest.mark.parametrize("case", SOUND)
def test_what_gcc_accepts_passes_unchanged(package, tmp_path, case):
    before, after = versions(*SOUND[case])
    assert compiles(after, tmp_path / "after")

    outcome = outcome_of(package(before), saved(before, after))

    assert isinstance(outcome, Change) and "unchanged from upstream" in outcome.summary, outcome.summary


@pytest.mark.parametrize("case", HEADERLESS)
def test_a_missing_standard_header_is_added(package, tmp_path, case):
    files, lines, header = HEADERLESS[case]
    before, after = versions(files, lines)
    checkout = package(before)
    assert not compiles(after, tmp_path / "after")

    outcome = outcome_of(checkout, saved(before, after))

    assert f"`#include {header}` is added" in outcome.summary
    assert compiles(patched_by_hand(before, write_change(checkout, outcome).values()), tmp_path / "ours")


def test_a_missing_header_is_a_decline_when_nothing_may_be_adapted(package):
    before, after = versions(c(), "    sum %= INT_MAX;\n")

    outcome = outcome_of(package(before), saved(before, after), backport={"adapt": False})

    assert isinstance(outcome, Declined) and "<limits.h>" in outcome.summary


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("above", "below"),
    [
        ('#ifdef HAVE_CONFIG_H\n#include "config.h"\n#endif\n', "#ifdef BIG\n#include <stdio.h>\n#endif\n"),
        ('#include "config.h"\n#include <stdio.h>\n', '#include "a.h"\n'),
        ('#include <stdio.h> /* for\n  puts */\n#include "a.h"\n', "\n"),
    ],
)
def test_the_header_goes_into_the_first_commit_of_a_series(package, above, below, ending):
    def source(*added):
        return {"a.c": (above + below + FUNCTION.replace("@", "".join(added))).replace("\n", ending)}

    steps = [source(), source("    sum += 4;\n"), source("    sum += 4;\n", "    sum %= INT_MAX;\n")]
    checkout = package(steps[0])

    outcome = outcome_of(checkout, saved(*steps[:2]), saved(*steps[1:]))

    patches = list(write_change(checkout, outcome).values())
    line = f"#include <limits.h>{ending}"
    expected = steps[2]["a.c"].replace(above.replace("\n", ending), above.replace("\n", ending) + line)
    assert patched_by_hand(steps[0], patches)["a.c"] == expected.encode()
    assert [b"+#include" in patch for patch in patches] == [True, False]


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("glib.h", "sum = (guint32)n;"),
        ("zlib.h", "sum = Z_OK;"),
        ("openssl/evp.h", "sum %= EVP_MAX_MD_SIZE;"),
    ],
)
def test_a_name_that_is_named_for_an_included_library_passes(package, header, line):
    before, after = versions(c(f"#include <{header}>\n"), f"    {line}\n")

    outcome = outcome_of(package(before), saved(before, after))

    assert isinstance(outcome, Change) and any("library" in each for each in outcome.report.caveats)


@pytest.mark.parametrize(
    ("upstream_header", "passes"), [("int load(int n);\n", True), ("int crc32(int n);\n", False)]
)
def test_upstream_tells_a_librarys_name_from_one_that_the_project_added_later(
    package, upstream_header, passes
):
    before, after = versions(c("#include <zlib.h>\n", "int load(int n);\n"), "    sum = crc32(n);\n")
    theirs = {"a.h": upstream_header}

    outcome = outcome_of(package(before), make_fix(before | theirs, after | theirs))

    assert isinstance(outcome, Change if passes else Declined), outcome.summary


@pytest.mark.parametrize(("upstream_header", "passes"), [("", True), ("#define LIMIT 9\n", False)])
def test_a_use_under_the_same_conditions_as_upstreams_passes(package, upstream_header, passes):
    before, after = versions(c(header="#ifdef WITH_CAP\n#define LIMIT 9\n#endif\n"), CAP)
    theirs = {"a.h": upstream_header or before["a.h"]}

    outcome = outcome_of(package(before), make_fix(before | theirs, after | theirs))

    assert isinstance(outcome, Change if passes else Declined), outcome.summary


@pytest.mark.parametrize("header", ["stdint.h", "limits.h", "string.h", "stdlib.h"])
def test_the_table_of_standard_names_agrees_with_gcc(header):
    probes = ["uint32_t", "SIZE_MAX", "PATH_MAX", "ssize_t", "NULL", "strcasecmp", "malloc", "memmem"]
    listed = {name for name in probes if header.encode() in headers_of(name.encode())}

    assert {name for name in listed if not is_extension(name.encode())} == c_names(header) & set(probes)
