"""Comments and strings are what the grammar says they are."""

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.syntax.languages import C
from cve_agent.package.syntax.text import Text, fragment


@pytest.mark.parametrize(
    ("path", "source", "code"),
    [
        ("a.c", 'f("//", /* x */ 1); // y\n', b'f("//",1);'),
        ("a.c", '#define ANY "*/*"\nint kept; /* x */\n', b"int kept;"),
        ("a.cc", 'auto s = R"(/*)";\nint kept; // */\n', b"int kept;"),
        ("a.js", "if (/^a:\\/\\//.test(s)) stop(); // y\n", b"if(/^a:\\/\\//.test(s))stop();"),
        ("a.ts", "const s: string = `//${a}`; // y\n", b"const s:string=`//${a}`;"),
        ("a.go", "package a\nvar s = `/*`\nvar kept = 1 // */\n", b"var kept=1"),
        ("a.go", "//go:build linux\n", b"//go:build linux"),
        ("a.rs", "/* a /* b */ c */ fn kept<'a>(s: &'a str) {} // '\n", b"fn kept<'a>(s:&'a str){}"),
        ("a.py", 'mark = "#"  # y\n', b'mark = "#"'),
        ("a.rb", "stop  # y\r\n", b"stop  # y"),
    ],
)
def test_the_last_line_of_code(path, source, code):
    assert Text.of(path, source.encode()).code[-1] == code


def test_a_function_in_a_comment_is_no_code():
    text = Text.of("a.c", b"/*\nint old(void)\n{\n}\n\nint older(void)\n{\n}\n*/\nint kept;\n")

    assert (text.code, text.rows_with(b"older"), text.rows_with(b"kept")) == ([b"int kept;"], [], [9])


def test_white_space_counts_only_in_a_string():
    first, second, third = (
        Text.of("a.c", b"f(%s);\n" % each).code for each in (b'"a b"', b' "a b" ', b'"a  b"')
    )

    assert first == second != third


@pytest.mark.parametrize(
    "lines", [[b"   the end */\n", b"stop();\n"], [b"stop();\n", b"/* the start\n", b"   of it\n"]]
)
def test_a_hunk_may_start_or_end_inside_a_comment(lines):
    assert fragment(lines, C).code == [b"stop();"]


def test_too_much_code_for_one_tree_is_refused():
    with pytest.raises(Unsupported, match="4 MiB"):
        _ = Text.of("a.js", b"a;\n" * (2 << 20)).code
