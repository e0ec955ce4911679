import pytest

from cve_agent.package.patches.diff import Hunk
from cve_agent.package.shipping.hunks import serves_only_tests
from tests.support.trees import roles

FILES = {
    "Makefile.am": """\
AM_CFLAGS = -Wall
lib_LTLIBRARIES = libink.la
libink_la_SOURCES = \\
\tink.c \\
\tnib.c
check_PROGRAMS = probe
probe_SOURCES = \\
\ttests/a.c \\
\ttests/z.c
EXTRA_DIST = \\
\tREADME \\
\tink.map
""",
    "CMakeLists.txt": "project(ink)\nadd_library(ink\n  ink.c\n)\ninstall(TARGETS ink)\n",
    "meson.build": "project('ink')\nlibrary('ink',\n  'ink.c',\n  install: true)\n",
    "ink.vcxproj": "<ItemGroup>\n</ItemGroup>\n",
}


def serves(path, *lines):
    hunk = Hunk(0, 0, b"", tuple(f"{line}\n".encode() for line in lines))
    return serves_only_tests(path, FILES[path].encode(), hunk, roles(FILES | {"tests/a.c": ""}))


@pytest.mark.parametrize(
    "hunk",
    [
        ("Makefile.am", " \ttests/a.c \\", " \ttests/newer.c \\", "+\ttests/b.c \\"),
        ("Makefile.am", " \ttests/newer.c \\", "+\ttests/b.c \\", " \ttests/z.c"),
        ("Makefile.am", " \tREADME \\", "+\ttests/b.bin doc/b.md \\"),
        ("Makefile.am", " \tnib.c", "+if WIDE", "+check_PROGRAMS += wide", "+endif"),
        ("CMakeLists.txt", " project(ink)", "+add_executable(b_test tests/b.c)", "+add_test(b b_test)"),
        ("meson.build", " project('ink')", "+test('b', executable('b', 'tests/b.c'))"),
        ("ink.vcxproj", " <ItemGroup>", '+  <ClCompile Include="tests\\b.c" />'),
    ],
)
def test_a_hunk_for_tests_is_recognised(hunk):
    assert serves(*hunk)


@pytest.mark.parametrize(
    "hunk",
    [
        ("Makefile.am", " \tink.c \\", "+\ttests/b.c \\"),
        ("Makefile.am", "-AM_CFLAGS = -Wall", "+AM_CFLAGS = -Wall -fwrapv", " lib_LTLIBRARIES = libink.la"),
        ("Makefile.am", " \tREADME \\", "+\ttests/b.bin limits.h \\"),
        ("Makefile.am", " \ttests/unknown.c \\", "+\ttests/b.c \\"),
        ("Makefile.am", "+if TESTING", " lib_LTLIBRARIES = libink.la", "+endif"),
        ("Makefile.am", " \tnib.c", "+libink_la_CPPFLAGS = -DCHECK_LENGTH"),
        ("CMakeLists.txt", "   ink.c", "+  tests/b.c"),
        ("CMakeLists.txt", " project(ink)", "+check_symbol_exists(getrandom sys/random.h HAVE_GETRANDOM)"),
        ("CMakeLists.txt", " project(ink)", "+add_compile_definitions(CHECKED)"),
        ("CMakeLists.txt", " project(ink)", "+set(ENABLE_BOUNDS_CHECK ON)"),
        ("CMakeLists.txt", " project(ink)", "+add_subdirectory(limits)"),
        ("CMakeLists.txt", " project(ink)", "+ink_internal_test(HAVE_GETRANDOM)"),
        ("meson.build", "   'ink.c',", "+  'tests/b.c',"),
        ("ink.vcxproj", " <ItemGroup>", '+  <ClCompile Include="limits.c" />'),
    ],
)
def test_any_other_hunk_is_kept(hunk):
    assert not serves(*hunk)
