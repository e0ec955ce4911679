import pytest

from cve_agent.remedies.upstream.commit import Commit, is_source

CVE = "CVE-2026-1000"


def mention(message, parents=("a",)):
    return Commit("c", parents, 0, 0, message.replace("@", CVE)).mention(CVE)


@pytest.mark.parametrize(
    "message",
    [
        "Fix @",
        "[@] Fix a crash related to namespaces",
        "[cve-2026-1000] Fix use-after-free after realloc",
        "Check length\n\n@\n\nCloses #1",
        "Check length\n\nBug: https://example.test/docs/@.html",
        "Check length\n\nReported-by: someone\nFixes: CVE-2026-0999, @",
        "Check length\n\nAdd a regression test. This fixes\n@ in the parser.",
        "Check length\n\nThe flaw was assigned @.",
    ],
)
def test_a_claim(message):
    assert mention(message) == "claim"


@pytest.mark.parametrize(
    "message",
    [
        "Fix regression from @",
        "Fix build after @",
        "Speed up the fix for @",
        'Revert "Fix @"',
        "tests: cover @",
        "Add a test case for @",
        "Harden the writer\n\nThis is similar to\n@",
        "Harden the writer\n\nThe check that came with\n@\nmissed this path.",
        "Harden the writer\n\n@ fixed the reader only.",
        "Harden the writer\n\nThis does not fix @.",
        "Harden the writer\n\nFixes the @ patch's style.",
        "Prepare for fixing @",
        "Backport the list type\n\nNeeded for @.",
        "Harden the writer\n\nSee also: @",
    ],
)
def test_a_remark(message):
    assert mention(message) == "remark"


def test_other_ids_and_merges():
    assert mention("Fix @1") is None
    assert mention("Merge pull request #1 from a/b\n\n[@] Check length", ("a", "b")) == "claim"
    assert mention("Merge branch 'main' into @", ("a", "b")) is None


def test_source_paths():
    source = ["lib/url.c", "src/version.c", "src/security.py", "security/keys/key.c", "version_check.sh"]
    other = ["NEWS", "pkg/Changes", "docs/a.c", "tests/Makefile.am", "a/b_test.go", "go.sum", ".github/a.yml"]
    assert list(filter(is_source, source + other)) == source
