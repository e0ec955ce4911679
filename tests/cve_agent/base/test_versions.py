import shutil
import subprocess
import sys
from itertools import product

import pytest

from cve_agent.base.versions import Range, compare, compare_rpm, fixed_later, parse_ranges


@pytest.mark.skipif(not shutil.which("rpm"), reason="rpm is not installed")
def test_rpm_order_is_that_of_rpm():
    tails = [
        "",
        "~",
        "^",
        "~rc1",
        "~rc1^git1",
        "^git1",
        "^git1~pre",
        "^git2",
        "a",
        ".a",
        ".0",
        "_1",
        "+1",
        "0",
    ]
    pairs = list(product([start + tail for start in ("1.0", "1.01", "a") for tail in tails], repeat=2))
    listed = ",".join(f"{{'{left}','{right}'}}" for left, right in pairs)
    script = f"%{{lua: for _, p in ipairs({{{listed}}}) do print(rpm.vercmp(p[1], p[2]) .. ' ') end}}"
    answers = subprocess.run(["rpm", "--eval", script], capture_output=True, check=True).stdout.split()
    assert [compare_rpm(*pair) for pair in pairs] == list(map(int, answers))


@pytest.mark.parametrize(
    ("left", "right", "ecosystem", "order"),
    [
        ("1.9.0", "v1.10.0", None, -1),
        ("1.5", "1.5.0", None, 0),
        ("1.6.2", "1.5", None, 1),
        ("1.0~rc1", "1.0.0", None, -1),
        ("1.0^git1", "1.0", None, 1),
        ("1.1.1k", "1.1.1l", None, -1),
        ("9.8p1", "9.9", None, -1),
        ("1.5", "1.45", None, None),
        ("1.10", "1.1", None, None),
        ("1.0rc1", "1.0", None, None),
        ("1.0rc1", "1.0p1", None, None),
        ("2.4.1", "2.4.1-5.el9", None, None),
        ("3450100", "3.46.0", None, None),
        ("2:1.0", "1.1", None, None),
        ("2.4.x", "1.0", None, None),
        ("5e3f2a1", "1.0", None, None),
        ("", "1.0", None, None),
        ("1.5", "1.45", "RPM", -1),
        ("1.5", "1.45", "CPAN", 1),
        ("1.50", "1.5", "CPAN", 0),
        ("1.45.01", "1.5", "CPAN", None),
        ("1.45_01", "1.45", "CPAN", None),
        ("v1.9.0", "v1.10.0", "CPAN", -1),
        ("1.0.0-rc.9", "1.0.0-rc.10", "npm", -1),
        ("1.2.3.10", "1.2.3.9", "npm", None),
        ("v20.10.7+incompatible", "20.10.7", "Go", 0),
        ("v20.10.7", "19.03.9", "Go", 1),
        ("go1.22", "1.22.0", "Go", 0),
        ("go1.22rc1", "1.22.0", "Go", None),
        ("1.0rc1", "1.0", "PyPI", -1),
        ("1.0.post1", "1.0", "PyPI", 1),
        ("1.0-what", "1.0", "PyPI", None),
        ("1.0.pre", "1.0", "RubyGems", -1),
        ("1.0-SNAPSHOT", "1.0", "Maven", -1),
        ("1.0.0.9", "1.0.0.10", "NuGet", -1),
        ("1.0", "2.0", "Debian:12", None),
    ],
)
def test_order(left, right, ecosystem, order):
    assert compare(left, right, ecosystem) == order
    assert compare(right, left, ecosystem) == (order and -order)


@pytest.mark.parametrize("ecosystem", [None, "CPAN", "Go", "PyPI", "RubyGems", "Maven", "NuGet"])
def test_an_odd_version_is_never_ordered_both_ways(ecosystem):
    odd = [
        "0",
        "01",
        "1.0",
        "1..0",
        "1.0-01",
        "1.0--a",
        "1.0-a..b",
        "1.0+a+b",
        "1.0~a",
        "1_0",
        "1.2.3.4.5",
        "1.0a",
    ]
    for left, right in product(odd, repeat=2):
        order = compare(left, right, ecosystem)
        assert compare(right, left, ecosystem) == (order and -order), (left, right)


def test_ranges_as_the_analysis_writes_them():
    assert parse_ranges("<1.2.3 or >= 2.0,  < 2.5; 3.0 through 3.2.2 or > 4 <= 4.1; >= 5") == [
        Range(None, "1.2.3"),
        Range("2.0", "2.5"),
        Range("3.0", "3.2.2", includes_upper=True),
        Range("4", "4.1", includes_lower=False, includes_upper=True),
        Range("5"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "all",
        "1.2.3",
        "< 1.2.x",
        "< 1.2, < 2.3",
        ">= 1.0,",
        "< 1.2 or",
        "< 1.2 (Linux)",
        "< 0",
        "< abc1234",
    ],
)
def test_a_range_with_anything_else_in_it_is_not_understood(text):
    assert parse_ranges(text) is None


@pytest.mark.parametrize(
    ("affected", "holds"),
    [
        (Range("2.0.0", "2.0.1"), True),
        (Range("1.0.0", "2.0.0"), False),
        (Range("1.0.0", "2.0.0", includes_upper=True), True),
        (Range("2.0.0", includes_lower=False), False),
        (Range("3.0.0", "1.0.0"), None),
        (Range("3.0.0", "3.0.0"), None),
        (Range(None, "2.0.0-1"), None),
    ],
)
def test_what_a_range_holds(affected, holds):
    assert affected.holds("2.0.0") is holds


@pytest.mark.parametrize(
    ("fixed_in", "version", "later"),
    [
        ([], "1.0", None),
        (["2.4.2"], "2.4.1", "2.4.2"),
        (["2.4.2."], "2.4.2", None),
        (["2.4.2", "2.4.10"], "2.4.5", "2.4.10"),
        (["3.1.2", "3.0.7"], "3.0.8", None),
        (["3.3.1", "3.0.7", "3.10.1"], "3.2.0", "3.3.1"),
        (["3.0.7", "3.1.2"], "3.2.0", None),
        (["1.5.0", "2.3.0"], "1.6.0", None),
        (["1.5.3", "2.0.1"], "1.6.0", "2.0.1"),
        (["1.5.0", "2.3.0"], "2.1.7", "2.3.0"),
        (["2.0"], "2.0~rc1", "2.0"),
        (["1.5"], "1.45", "1.5"),
        (["2.4.x"], "2.4.1", "2.4.x"),
        (["2.4.2"], "snapshot", "2.4.2"),
    ],
)
def test_the_stated_fix_that_a_version_has_not_reached(fixed_in, version, later):
    assert fixed_later(fixed_in, version) == later


def test_univers_loads_only_for_a_comparison():
    script = (
        "import sys, cve_agent.remedies.backport.prepare, cve_agent.base.versions as v;"
        "print('univers' in sys.modules); v.compare_rpm('1', '2'); print('univers.versions' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "False"]
