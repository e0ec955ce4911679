"""Whether an update closes a CVE."""

import pytest

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update.closure import closure
from cve_agent.remedies.update.request import Flaw
from cve_agent.services.feeds.advisory import Affected, VersionRange
from cve_agent.services.forges.fix import Fix
from tests.support.git import git
from tests.support.packages import (
    CHECK,
    COPY,
    CVE,
    FIXED_READER,
    READER,
    edited,
    make_fix,
    make_package,
    make_patch,
)
from tests.support.updates import OLD, Upgrade

PATH = "src/reader.c"
FIX = make_fix(OLD, {PATH: FIXED_READER})
REWORKED = edited(
    edited(FIXED_READER, CHECK, "    if (is_too_long(q, length))\n        return BAD;\n"),
    COPY,
    "    copy(q);\n",
)


def ranges(*spans):
    return (Affected(product="quill", ranges=tuple(VersionRange(**span) for span in spans)),)


@pytest.mark.parametrize(
    ("release", "known", "state"),
    [
        ({PATH: FIXED_READER}, {"fixes": (FIX,)}, "closed"),
        ({PATH: FIXED_READER}, {"fixes": (FIX,), "doubt": "it was followed up"}, "unknown"),
        ({}, {"fixes": (FIX,)}, "open"),
        ({}, {"fixes": (FIX,), "fixed_in": ("1.0.1",)}, "open"),
        (
            {PATH: FIXED_READER, "src/copy/reader.c": READER},
            {"fixes": (FIX,), "fixed_in": ("1.0.1",)},
            "open",
        ),
        ({PATH: REWORKED}, {"fixes": (FIX,)}, "unknown"),
        ({PATH: REWORKED}, {"fixes": (FIX,), "fixed_in": ("1.0.1",)}, "closed"),
        ({}, {}, "unknown"),
        ({}, {"fixed_in": ("0.9.4", "1.0.1")}, "closed"),
        ({}, {"fixed_in": ("1.0.2",)}, "open"),
        ({}, {"fixed_in": ("0.9.4", "2.0.3")}, "unknown"),
        ({}, {"ranges": ranges({"introduced": "0.5", "fixed": "1.0.1"})}, "closed"),
        ({}, {"ranges": ranges({"introduced": "0.5", "fixed": "1.0.2"})}, "open"),
        ({}, {"ranges": ranges({"fixed": "1.0.2"}), "fixed_in": ("1.0.1",)}, "open"),
        ({}, {"ranges": ranges({"last_affected": "1.0"})}, "unknown"),
        ({}, {"ranges": ranges({"introduced": "3.0", "fixed": "3.1"})}, "unknown"),
        ({}, {"ranges": (Affected(product="quill", versions=("1.0",)),)}, "unknown"),
    ],
)
def test_the_code_or_a_range_shows_it_or_nothing_does(tmp_path, release, known, state):
    update = Upgrade(tmp_path).release(release).prepare(flaws=(Flaw(CVE, **known),))
    assert [each.state for each in update.report.closes] == [state]
    assert bool(update.file_actions) == (state != "open")
    assert (f"Nothing shows that it closes {CVE}" in update.summary) == (state == "unknown")


def test_a_patch_of_the_package_that_takes_the_fix_out_again_leaves_it_open(tmp_path):
    undo = {"undo.patch": make_patch({PATH: FIXED_READER}, {PATH: READER})}
    upgrade = Upgrade(tmp_path, undo, OLD | {PATH: FIXED_READER}).release()
    assert upgrade.prepare(flaws=(Flaw(CVE, (FIX,), ("1.0.1",)),)).report.closes[0].state == "open"


@pytest.mark.parametrize(
    ("message", "state"), [("Use helpers", "closed"), ('Revert "Check the length"', "open")]
)
def test_a_fix_whose_lines_changed_again_counts_by_its_ancestry(tmp_path, message, state):
    upgrade = Upgrade(tmp_path)
    upgrade.commit("Check the length", {PATH: FIXED_READER})
    fix = Fix(git(upgrade.upstream, "format-patch", "-1", "--stdout"), "fix.patch")
    upgrade.commit(message, {PATH: REWORKED})
    assert upgrade.release().prepare(history=True, flaws=(Flaw(CVE, (fix,)),)).report.closes[0].state == state


def test_a_fix_whose_check_was_removed_without_a_word_does_not_count(tmp_path):
    upgrade = Upgrade(tmp_path)
    upgrade.commit("Check the length", {PATH: FIXED_READER})
    fix = Fix(git(upgrade.upstream, "format-patch", "-1", "--stdout"), "fix.patch")
    unfixed = edited(READER, COPY, "    copy(q, data[2]);\n").replace("length", "count")
    update = upgrade.release({PATH: unfixed}).prepare(history=True, flaws=(Flaw(CVE, (fix,)),))
    assert update.report.closes[0].state == "open"


def test_one_tickets_proof_does_not_close_another_for_the_same_cve(tmp_path):
    second = make_fix(OLD, {PATH: edited(READER, "data[1];", "data[1] & 3;")})
    flaws = (Flaw(CVE, (FIX,), ticket="HUM-1"), Flaw(CVE, (FIX, second), ticket="HUM-2"))
    update = Upgrade(tmp_path).release({PATH: FIXED_READER}).prepare(flaws=flaws, only_closed=True)
    assert update.report.closes == [] and "HUM" not in update.commit_message


@pytest.mark.parametrize(("first_fixed", "state"), [("1.0.1", "unknown"), ("1.3.0", "closed")])
def test_a_release_line_that_the_advisory_leaves_out_closes_nothing(tmp_path, first_fixed, state):
    lines = (*ranges({"fixed": first_fixed}), *ranges({"introduced": "1.4.0", "fixed": "1.4.2"}))
    with PackageSource(make_package(tmp_path / "quill", OLD, version="1.3.0")) as updated:
        assert closure(Flaw(CVE, ranges=lines), updated, "1.0.0", None).state == state
