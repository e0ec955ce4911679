"""Several CVEs in one change."""

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined, Request
from cve_agent.remedies.backport.prepare import prepare_group
from tests.support.packages import (
    COPY,
    FIXED_READER,
    FIXED_SOURCE,
    HEADER,
    READER,
    SOURCE,
    edited,
    make_fix,
    tree_of,
    write_change,
)

WIDER = {"src/quill.h": edited(HEADER, "32", "64")}


def grouped(checkout, *fixes):
    requests = [Request((f"CVE-2026-200{n}",), (fix,), f"HUM-{n}") for n, fix in enumerate(fixes, 1)]
    with PackageSource(checkout) as source:
        return prepare_group(source, requests)


def kinds(group):
    return [type(outcome) for outcome in group]


def test_fixes_stack_under_one_release_bump(package, fix):
    checkout = package(metadata={"modification_status": "clean"})
    group = grouped(checkout, fix, make_fix(SOURCE, WIDER))

    assert len(write_change(checkout, group[-1])) == 2
    assert tree_of(checkout) == {path: text.encode() for path, text in (FIXED_SOURCE | WIDER).items()}
    assert b"3.1%{?dist}" in (checkout.directory / "quill.spec").read_bytes()
    assert "Ref: HUM-1\nRef: HUM-2\nCVE: CVE-2026-2001, CVE-2026-2002\n" in group[-1].commit_message
    assert "2001" not in str([group[1].summary, group[1].evidence, group[1].report.patches])
    assert b"HUM-1: Backport CVE-2026-2001 fix; HUM-2" in group[-1].file_actions[-1].data


def test_a_fix_that_builds_on_another_comes_after_it(package, fix):
    final = edited(FIXED_READER, "length >= NAME_SIZE", "length >= NAME_SIZE || length > size")
    checkout = package()
    group = grouped(checkout, make_fix(FIXED_SOURCE, {"src/reader.c": final}), fix)

    write_change(checkout, group[-1])
    assert kinds(group) == [Change, Change] and tree_of(checkout)["src/reader.c"] == final.encode()


def test_one_commit_for_two_cves_is_added_once(package, fix):
    group = grouped(package(), fix, fix)

    assert kinds(group) == [Change, Change] and len(group[1].report.patches) == 1
    assert group[1].report.patches == group[0].report.patches and "with HUM-1" in group[1].summary


def test_a_present_fix_and_a_misfit_hold_back_no_other(package, fix):
    misfit = make_fix({"gone.c": "int a;\n"}, {"gone.c": "int b;\n"})
    group = grouped(package(SOURCE | WIDER), misfit, make_fix(SOURCE, WIDER), fix)

    assert kinds(group) == [Declined, AlreadyPresent, Change]
    assert group[-1].commit_message.endswith("CVE: CVE-2026-2003\n")


def test_of_two_conflicting_fixes_one_waits(package):
    calls = (COPY.replace("memcpy", name) for name in ("memmove", "strncpy"))
    group = grouped(package(), *(make_fix(SOURCE, {"src/reader.c": edited(READER, COPY, c)}) for c in calls))

    assert kinds(group) == [Change, Declined] and "conflicts with another" in group[1].summary
