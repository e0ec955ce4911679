import pytest

from cve_agent.services.tickets.subject import subject_of

A, B = "CVE-2099-1000", "CVE-2099-100001"


@pytest.mark.parametrize(
    ("summary", "labels", "expected"),
    [
        (f"{A} libquill: libquill: Heap overflow [hummingbird-1]", [], ([A], "libquill", "Heap overflow")),
        (f"[Exploits (KEV)] {A.lower()} gcc-c++: Crash", [], ([A], "gcc-c++", "Crash")),
        (f"{A} {B} golang1.25: various flaws", [], ([A, B], "golang1.25", "various flaws")),
        (f"{A}/{B} libquill: Overflows", [], ([A, B], "libquill", "Overflows")),
        (f"{A} and {B} libquill: Overflows", [], ([A, B], "libquill", "Overflows")),
        (f"{A} (also {B}) ink: Crash", [], ([A, B], None, f"(also {B}) ink: Crash")),
        (f"{A} ... libquill: various flaws", [A, B], ([A, B], "libquill", "various flaws")),
        (f"{B} libquill: Incomplete fix for {A}", [], ([B], "libquill", f"Incomplete fix for {A}")),
        (f"libquill: Overflow ({A})", [], ([A], "libquill", f"Overflow ({A})")),
        (f"{A} Overflow in a parser", ["pscomponent:libquill"], ([A], "libquill", "Overflow in a parser")),
        (f"{A} ../etc: Overflow", [], ([A], None, "Overflow")),
        ("Look into this", [], ([], None, "Look into this")),
    ],
)
def test_summaries(summary, labels, expected):
    subject = subject_of(summary, labels)
    assert (subject.cves, subject.package, subject.title) == expected


def test_fixed_in_build_is_the_last_resort():
    assert subject_of(f"{A} Overflow", [], "python-ink-1.0-2.src.rpm").package == "python-ink"


@pytest.mark.parametrize(
    ("summary", "labels"),
    [
        (f"{A} kit:3/quill: Overflow", []),
        (f"{A} kit:3/quill: quill: Overflow", ["pscomponent:kit:3/quill"]),
        (f"{A} quill: Overflow", ["pscomponent:kit:3/quill"]),
        (f"{A} Overflow", ["pscomponent:kit:3/quill"]),
        (f"CLONE - [Minor Incident] {A} kit:3/quill: Overflow", []),
    ],
)
def test_a_module_is_not_the_package(summary, labels):
    subject = subject_of(summary, labels)
    assert (subject.package, subject.module, subject.doubt) == ("quill", "kit:3", None)


@pytest.mark.parametrize(
    "text", ["kit:3/quill overflows", "kit::Parser: Overflow", "kit:3: Overflow", "kit://x fails"]
)
def test_the_start_of_a_longer_name_is_not_the_package(text):
    assert subject_of(f"{A} {text}", []).package is None


@pytest.mark.parametrize(
    ("end", "stream"),
    [
        ("[Hummingbird-1]", "hummingbird-1"),
        ("[rhel-9.4.z] [CWE-787]", "rhel-9.4.z"),
        ("[fedora-all].", "fedora-all"),
        ("[rawhide]", "rawhide"),
        ("[Fedora 42]", "fedora-42"),
        ("[CentOS Stream 10]", "centos-stream-10"),
        ("[rhel-9.4.z] (clone)", "rhel-9.4.z"),
        (f"[{B}]", None),
        ("[GHSA-2222-3333-4444]", None),
        ("[RUSTSEC-2099-0001]", None),
        ("[needs more work]", None),
        ("in buffer[length]", None),
        ("in tags[rhel-9]", "rhel-9"),
        ("in [section] names", None),
    ],
)
def test_streams(end, stream):
    subject = subject_of(f"{A} quill: Overflow {end}", [])
    assert (subject.stream, subject.doubt) == (stream, None)


def test_a_stream_may_lead():
    assert subject_of(f"[Major Incident] [rhel-9] {A} quill: Overflow", []).stream == "rhel-9"


@pytest.mark.parametrize(
    ("summary", "labels", "built", "doubt"),
    [
        (f"{A} quill: Overflow", ["pscomponent:ink"], None, "quill, ink"),
        (f"{A} Overflow", ["pscomponent:ink", "pscomponent:quill"], None, "ink, quill"),
        (f"{A} quill: Overflow", [], "ink-1.0-2.src.rpm", "quill, ink"),
        (f"{A} images/quill: Overflow", ["pscomponent:quill"], None, "images/quill, quill"),
        (f"{A} pkg:npm/quill: Overflow", [], None, "not a package's name"),
        (f"{A} quill:3 overflows", [], None, "does not clearly name"),
        (f"{A} kit:3/quill: Overflow", ["pscomponent:kit:4/quill"], None, "kit:3, kit:4"),
        (f"{A} quill: Overflow [rhel-8, rhel-9]", [], None, "more than one release stream"),
        (f"{A} ... quill: various flaws", [A], None, "cut short"),
        (f"{A} quill: {'long ' * 300}[rhel-9]", [], None, "cut short"),
    ],
)
def test_an_ambiguous_ticket_says_why(summary, labels, built, doubt):
    assert doubt in subject_of(summary, labels, built).doubt
