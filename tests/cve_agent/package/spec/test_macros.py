import shutil
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.macros import Macros
from cve_agent.package.spec.profiles import provided_macros
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.package.spec.unknown import is_known

needs_rpm = pytest.mark.skipif(not shutil.which("rpm"), reason="rpm is not installed")

EXPANSIONS = [
    ("%define aaa 1\n%global bbb %{aaa}\n%define ccc %{aaa}\n%define aaa 2\n%bbb %ccc", "1 2"),
    ("%global aaa %{bbb}\n%global bbb late\n%aaa", "late"),
    ("%define aaa 1\n%define aaa 2\n%undefine aaa\n%aaa", "\n1"),
    ("%{?aaa:x}%{!?aaa:y}%{?!aaa:z}%?aaa", "yz"),
    ("%%{name} 100%", "%{name} 100%"),
    (
        "%define fff(a:b) [%{-a*}|%{-a}|%{-b:B}|%{!-b:no}|%1|%#|%*|%{?3}]\n%fff x -a 1 y",
        "[1|-a 1||no|x|2|x y|]",
    ),
    ("%define fff() <%1>\n%{fff:a b} %{fff a b} %{fff %{quote:a b}}", "<a b> <a> <a b>"),
    ("%define fff() %{expand:%%define inner 1}%inner\n%{fff}%{?inner:leaked}", "1"),
    ("%define aaa one\\\ntwo\n%aaa", "one\ntwo"),
    ("a%dnl gone\nb", "ab"),
    ("%{shrink: a   b }|%{basename:/a/b.c}|%{suffix:a.tar.gz}|%{dirname:/a/b}", "a b|b.c|gz|/a"),
    ("%bcond_with aaa\n%bcond_without bbb\n%{with aaa}%{with bbb}%{without aaa}", "\n\n011"),
    ('%[1 + 2 * 3] %[7 / -2] %[0 ? "a" : "b"] %[1 || 0 && 0] %["a" + "b"] %[!2]', "7 -3 b 0 ab 0"),
    ('%[v"1.10" > v"1.9"] %["1.10" > "1.9"] %[v"1.0~rc1" < v"1.0"] %[010 == 10]', "1 0 1 1"),
]
IDIOMS = [
    ("c=0123456789abcdef; echo ${c:0:7}", "0123456"),
    ('c="1.2.3"; echo "${c%.*}" ${c##*.} ${c//./_}', "1.2 3 1_2_3"),
    ('t="AbC";echo ${t,,}', "abc"),
    ("echo 1.2.3 | cut -d. -f1-2", "1.2"),
    ("echo 1.2.3 | cut -d '.' -f 3,1", "1.3"),
    ("echo 123 | cut -d. -f2", "123"),
    ("echo abcdef | cut -c-3 | tr a-b X", "XXc"),
    ("tr - _ <<< a-b-c", "a_b_c"),
    ("echo '1.0~rc1' | tr -d '~'", "1.0rc1"),
    ("""echo 1.2.3 | awk -F. '{print $1"."$2, $NF}'""", "1.2 3"),
    (r"echo 1.2.3 | sed -e 's/\./_/g'", "1_2_3"),
    (r"echo 1.22.3+x | sed 's/^\([0-9]*\)\.\([0-9]\+\).*+/\2-&/'", "22-1.22.3+x"),
    ("echo v1.2 | sed -E 's|^v([[:digit:]]+)|\\1\\1|'", "11.2"),
]


def expand(text):
    return Macros(provided_macros(BuildSettings(), "x86_64"), str, len(text)).expand(text)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.removesuffix("\n")


@pytest.mark.parametrize(("text", "expected"), EXPANSIONS)
def test_macros_expand(text, expected):
    assert expand(text) == expected


@needs_rpm
@pytest.mark.parametrize(("text", "expected"), EXPANSIONS)
def test_rpm_expands_them_alike(text, expected):
    assert output("rpm", "--eval", text).strip() == expected.strip()


def test_string_functions_of_newer_rpm():
    assert expand("%{sub abcdef 2 -2} %{gsub 1.2.3 %%. _} %{lower:AB} %{len:abc}") == "bcde 1_2_3 ab 3"
    assert not is_known(expand("%{gsub 1.2.3 . _}"))


@pytest.mark.parametrize(("script", "expected"), IDIOMS)
def test_shell_idioms_give_what_the_shell_gives(script, expected):
    escaped = script.replace("%", "%%")
    assert expand(f"%({escaped})") == expected
    if shutil.which("bash"):
        assert output("bash", "-c", script) == expected


@pytest.mark.parametrize(
    "script",
    [
        "date",
        "echo $HOME",
        "echo *",
        "echo a; echo b",
        "echo a > b",
        "echo $(date)",
        "echo a | sed 's/a/date/e'",
        "echo ab | sed -E 's/a|ab/x/'",
        "echo a | sed 's/x*/-/g'",
        "echo a | awk '{system(\"date\")}'",
        "echo a | cut -d. -f1 file",
        "echo %{undefined_macro} | cut -c1",
    ],
)
def test_other_shell_is_unknown(script):
    assert not is_known(expand(f"%({script})"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("%[0 && %(date)]", "0"), ("%[1 || %(date)]", "1"), ("%[(%(date) && 0) ? 1 : 2]", "2")],
)
def test_an_unknown_operand_that_decides_nothing_is_passed_over(text, expected):
    assert expand(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "%[1 && %(date)]",
        '%{lua: rpm.define("aaa 1")}%dnl\n%{?aaa:yes}',
        "%global aaa 1\n%global out %{lua: macros.aaa = 2}\n%aaa",
        "%bcond aaa %(date)\n%{with aaa}",
        "%{?python3_version:yes}",
        "%global optflags %{optflags} -g\n%optflags",
    ],
)
def test_unknowns_spread(text):
    assert not is_known(expand(text).rpartition("}")[2].rpartition("\n")[2])


def test_lua_that_defines_computed_names_is_refused():
    with pytest.raises(Unsupported, match="names cannot be known"):
        expand('%{lua: rpm.define(name .. " 1")}')


EXPRESSIONS = st.recursive(
    st.sampled_from(["0", "1", "2", "7"]),
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from(["+", "-", "*", "==", "!=", "<", ">=", "&&", "||"]), inner).map(
            " ".join
        ),
        inner.map("!({})".format),
        st.tuples(inner, inner, inner).map(lambda parts: "({} ? {} : {})".format(*parts)),
    ),
    max_leaves=8,
)


@needs_rpm
@given(st.lists(EXPRESSIONS, min_size=5, max_size=10))
def test_generated_expressions_agree_with_rpm(expressions):
    text = " ".join(f"%[{expression}]" for expression in expressions)
    assert expand(text) == output("rpm", "--eval", text)
