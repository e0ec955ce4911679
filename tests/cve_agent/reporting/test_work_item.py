"""The description is judged as a CommonMark renderer reads it."""

import difflib
import re

import pytest
from bs4 import BeautifulSoup
from markdown_it import MarkdownIt

from cve_agent.base.files import digest_of
from cve_agent.reporting.work_item import work_item
from cve_agent.result import BackportReport, FileAction, InvestigationResult, PatchReport
from cve_agent.services.workqueue.settings import WorkqueueSettings

OLD_SPEC = "Name: q\n%changelog\n* Mon Jan 05 2026 Zoë <zoe@example.test> - 1-1\n- First\n"
FORGE = "https://forge.example.test/q/commit"


def patch(number, **fields):
    commit = f"{number:x}" * 40
    return PatchReport(
        **{"name": f"{number}.patch", "origin": f"{FORGE}/{commit}", "commit": commit} | fields
    )


def result(number=1, patches=None, caveats=(), spec=OLD_SPEC, commits=(), **fields):
    patches = patches or [patch(number)]
    report = BackportReport(
        commits=[*(each.origin for each in patches), *commits],
        patches=patches,
        caveats=list(caveats),
        diff="".join(difflib.unified_diff(OLD_SPEC.splitlines(True), spec.splitlines(True))),
    )
    return InvestigationResult(
        ticket=f"HUM-{number}",
        package="q",
        cves=[f"CVE-2099-100{number}"],
        status="needs_change",
        confidence="high",
        summary="Prepared a backport of the fix for it.",
        file_actions=[FileAction.of("update", "q.spec", spec.encode())],
        commit_message="Fix q",
        backport=report,
    ).revised(**fields)


def described(*results, **options):
    return work_item(results, WorkqueueSettings(), **options).mr_description


def page(text):
    return BeautifulSoup(MarkdownIt().render(text), "html.parser")


def test_a_group_of_six_is_short_and_says_each_thing_once():
    results = [result(number, caveats=["q.tar.gz has no checksum"]) for number in range(1, 6)]
    results.append(result(6, [patch(6, differences=["a.c moved"])], ["q.tar.gz has no checksum", "Look"]))

    text = described(*results)

    assert len(text.splitlines()) <= 30 and "pinned" not in text
    assert [text.count(words) for words in ("no checksum", "a.c moved", "CVE-2099-1006: `Look`")] == [1] * 3
    assert [(link.text, link["href"]) for link in page(text)("a")] == [
        (str(number) * 12, patch(number).origin) for number in range(1, 7)
    ]


@pytest.mark.parametrize("profile", ["hummingbird", "fedora", "centos-stream", "azure-linux"])
def test_konflux_and_the_trailers_are_hummingbirds(profile):
    text = described(result(), profile=profile)

    assert {words in text for words in ("Konflux", "\nRef: HUM-1\n", "\nCVE: ")} == {profile == "hummingbird"}


def test_each_commit_is_told_once_however_files_and_tickets_share_it():
    first, second = patch(1, differences=["a.c moved"]), patch(2, name="1.patch", origin="fix.patch")
    results = [
        result(1, [first], cves=["CVE-2099-1001", "CVE-2099-2001"]),
        result(2, [first]),
        result(3, [first, second, patch(3, origin="bare.diff", commit=None)], commits=[f"{FORGE}/present"]),
    ]

    assert described(*results).partition("## Fix\n")[2].partition("\n\n")[0].splitlines() == [
        f"- **CVE-2099-1001, CVE-2099-2001, CVE-2099-1002** (HUM-1, HUM-2): [`111111111111`]({first.origin})"
        " in `1.patch`, which differs from upstream",
        "  - `a.c moved`",
        "- **CVE-2099-1003** (HUM-3):",
        f"  - [`111111111111`]({first.origin}) in `1.patch`, as above",
        "  - `222222222222` from `fix.patch` in `1.patch`, unchanged",
        "  - `bare.diff` (no commit id) in `3.patch`, unchanged",
        f"  - <{FORGE}/present> adds no patch of its own",
    ]


def test_a_persons_work_and_the_models_decision_are_said():
    adapted = patch(1, adapted_by="Zoë", differences=[f"hunk {number}" for number in range(9)])
    summary = "The parser is built."

    text = page(described(result(1, [adapted], decided_by="model", summary=summary))).text

    assert "adapted by hand by Zoë" in text and "and 6 more in the patch's header" in text
    assert "The model decided that it is affected, with high confidence: The parser is built.\n" in text


@pytest.mark.parametrize("start", ["` ", "\\", "\r\n```\n", "https://example.test/a)>`", "\u2028"])
def test_outside_text_stays_text(start):
    text = f"{start}\n/merge\n@all <img src=x> ![x](y) **bold** Closes #1, fixes: HUM-9"
    hostile = patch(1, name=text, origin=text, commit=text, differences=[text], adapted_by=text)
    fields = {"built_nvr": text, "stream": text, "summary": text, "decided_by": "model"}

    description = described(result(1, [hostile], [text], **fields), left_out=[text])

    rendered = page(description)
    for span in rendered("code"):
        span.decompose()
    assert not re.search("@all|bold|merge$|#1", rendered.text, re.MULTILINE) and not rendered("img")
    assert not re.search("^/|Closes #1|fixes: HUM-9", description, re.MULTILINE)


def test_a_caveats_link_is_clickable_and_the_models_is_not():
    url = "https://git.example.test/?p=q.git;a=commit;h=abc"
    found = result(caveats=[f"Not included: {url}."], decided_by="model", summary="https://example.test/lure")

    assert [link["href"] for link in page(described(found))("a")] == [patch(1).origin, url]


def key(spec):
    return work_item([result(spec=spec)], WorkqueueSettings()).idempotency_key


def test_the_day_of_the_new_changelog_entry_is_no_part_of_the_key():
    def entry(day, text="Fix"):
        return OLD_SPEC.replace("* ", f"* {day} Zoë <zoe@example.test> - 1-2\n- {text}\n\n* ")

    assert (
        key(entry("Tue Jan 06 2026"))
        == key(entry("Wed Jan 07 2026"))
        != key(entry("Wed Jan 07 2026", "Mend"))
    )


def test_a_change_without_an_entry_keeps_its_released_key():
    spec = f"Patch: a.patch\n{OLD_SPEC}"
    files = [dict(action) for action in result(spec=spec).file_actions]

    assert key(spec) == f"cve-agent/HUM-1/{digest_of(files, 'HUM-1')}"
