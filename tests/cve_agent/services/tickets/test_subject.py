import pytest

from cve_agent.services.tickets.subject import Subject, subject_of

A, B = "CVE-2099-1000", "CVE-2099-100001"


@pytest.mark.parametrize(
    ("summary", "labels", "expected"),
    [
        (f"{A} libquill: libquill: Heap overflow [hummingbird-1]", [], ([A], "libquill", "Heap overflow")),
        (f"[Exploits (KEV)] {A.lower()} gcc-c++: Crash", [], ([A], "gcc-c++", "Crash")),
        (f"{A} {B} golang1.25: various flaws", [], ([A, B], "golang1.25", "various flaws")),
        (f"{A} ... libquill: various flaws", [A, B], ([A, B], "libquill", "various flaws")),
        (f"{B} libquill: Incomplete fix for {A}", [], ([B], "libquill", f"Incomplete fix for {A}")),
        (f"libquill: Overflow ({A})", [], ([A], "libquill", f"Overflow ({A})")),
        (f"{A} Overflow in a parser", ["pscomponent:libquill"], ([A], "libquill", "Overflow in a parser")),
        (f"{A} ../etc: Overflow", [], ([A], None, "Overflow")),
        ("Look into this", [], ([], None, "Look into this")),
    ],
)
def test_summaries(summary, labels, expected):
    assert subject_of(summary, labels) == Subject(*expected)


def test_fixed_in_build_is_the_last_resort():
    assert subject_of(f"{A} Overflow", [], "python-ink-1.0-2.src.rpm").package == "python-ink"
