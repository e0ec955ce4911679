"""The place of the line that holds `here`."""

import pytest

from cve_agent.package.syntax.conditionals import conditionals_of
from cve_agent.package.syntax.scope import definitions_named, scope_at, scope_of
from cve_agent.package.syntax.text import Text


def marked(path, source):
    text = Text.of(path, source.encode())
    return text, text.rows_with(b"here")[0]


@pytest.mark.parametrize(
    ("path", "source", "names"),
    [
        ("a.c", "static int\nload(char *s)\n{\n  here();\n}\n", "load"),
        ("a.c", "\tpublic char *\nload(s)\n\tchar *s;\n{\n\there();\n}\n", "load"),
        ("a.c", "static void FORMAT(2,0)\nload(int a, char *s) {\n  here();\n}\n", "load"),
        (
            "a.c",
            "int load(void)\n{\n#ifdef A\n if (a) {\n#else\n if (b) {\n#endif\n  here();\n }\n}\n",
            "load",
        ),
        ("a.c", "int load(void)\n{\nif (a) {\nb();\n}\nif (c) {\nhere();\n}\n}\n", "load"),
        ("a.c", "int load(void)\n{\n  FOR_EACH(a, b) {\n    here();\n  }\n}\n", "load"),
        ("a.h", "typedef struct {\n  int here;\n} page;\n", "page"),
        ("a.cc", "namespace net {\nint a()\n{\n}\nint Udp::load()\n{\n  here();\n}\n}\n", "net.Udp.load"),
        ("a.h", "class API Udp {\npublic:\n  int load() {\n    here();\n  }\n};\n", "Udp.load"),
        ("a.py", "class Udp:\n    @cached\n    def load(self):\n        here()\n", "Udp.load"),
        ("a.go", "package a\n\nfunc (u *Udp) Load() {\n\there()\n}\n", "Udp.Load"),
        ("a.rs", "impl<T> Read for Udp<T> {\n    fn load() {\n        here();\n    }\n}\n", "Udp.load"),
        ("A.java", "class Udp {\n  void load() {\n    here();\n  }\n}\n", "Udp.load"),
        ("a.js", "Udp.prototype.load = function () {\n  here();\n};\n", "Udp.load"),
        ("a.ts", "export class Udp {\n  load(n: number): void {\n    here();\n  }\n}\n", "Udp.load"),
        ("a.rb", "def load\n  here\nend\n", ""),
    ],
)
def test_the_definitions_around_a_line(path, source, names):
    assert b".".join(scope_of(*marked(path, source)).names).decode() == names


def test_the_cases_and_conditions_around_a_line():
    source = (
        "int load(int a)\n{\n#ifndef SMALL\n  switch (a) {\n  case 1:\n    break;\n  case 2:\n"
        "    if (a > b)\n      stop();\n    else\n      here();\n  }\n#endif\n}\n"
    )

    arms = scope_of(*marked("a.c", source)).arms

    assert [arm.label for arm in arms] == [b"!defined(SMALL)", b"case2", b"else:if(a>b)"]


@pytest.mark.parametrize(("gap", "count"), [(2, 0), (3, 0), (4, 1), (5, 0)])
def test_a_condition_without_braces_governs_only_the_gap_before_its_body(gap, count):
    text = Text.of("a.c", b"void load(void)\n{\n  if (a &&\n      b)\n    stop();\n  go();\n}\n")

    assert len(scope_at(text, gap).arms) == count


def test_both_branches_definitions_are_found():
    body = "int load(void)\n{\n  return load_all();\n}\n"
    text = Text.of("a.c", f"int load(void);\n#ifdef A\n{body}#else\n{body}#endif\n".encode())

    assert [each.rows for each in definitions_named(text, b"load")] == [range(2, 6), range(7, 11)]


@pytest.mark.parametrize(
    ("above", "excluded"),
    [
        ("#if 0", True),
        ("#if 1\n#else", True),
        ("#if defined _WIN32 && HAVE_X", True),
        ("#if !defined(__linux__)", True),
        ("#ifdef __linux__\n#elif HAVE_X", True),
        ("#define STRICT 0\n#if STRICT", True),
        ("#undef STRICT\n#ifdef STRICT", True),
        ("#if 0\n#if HAVE_X", True),
        ("#if defined(_WIN32) || \\\n    HAVE_X", False),
        ("#ifdef _WIN32\n#else", False),
        ("#ifndef A_H\n#define A_H", False),
        ("#ifndef STRICT\n#define STRICT 0\n#endif\n#if STRICT", False),
        ("/*\n#if 0\n*/", False),
        ("#if 0\n#endif", False),
    ],
)
def test_what_a_linux_build_cannot_compile(above, excluded):
    text, row = marked("a.c", f"{above}\nint here;\n")

    assert bool(conditionals_of(text).excluding(row)) == excluded
