"""What upstream's history adds: earlier names of files, functions and types, and prerequisites."""

from itertools import count

import pytest

from cve_agent.base.errors import InputError
from cve_agent.remedies.backport.outcome import AlreadyPresent, Declined
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.services.forges.fix import Fix
from tests.support.git import commit, git
from tests.support.packages import (
    CHECK,
    COPY,
    FIXED_READER,
    HEADER,
    READER,
    SOURCE,
    edited,
    files_below,
    outcome_of,
    patched_by_hand,
    with_reader,
    write_change,
)

HELPER = "static inline int %s(size_t length)\n{\n    return length < NAME_SIZE%s;\n}\n"


@pytest.fixture
def upstream(tmp_path):
    """Commits each change in turn, and gives the last as a fix with its repository."""
    days = count(1)

    def run(*changes):
        for number, change in enumerate(changes):
            commit(tmp_path, f"Step {number}", change, date=f"2026-01-{next(days):02}T00:00:00Z")
        return Fix(git(tmp_path, "format-patch", "-1", "--stdout"), "fix.patch", repository=Clone(tmp_path))

    return run


def test_a_renamed_function_gets_its_old_name_in_the_added_lines(upstream, backported, package):
    header = HEADER + HELPER
    check = "    if (!%s(length))\n        return -1;\n"
    shipped = SOURCE | {"src/quill.h": header % ("fits", "")}
    fix = upstream(
        shipped,
        {"src/quill.h": header % ("name_fits", "")},
        {"src/reader.c": edited(READER, COPY, check % "name_fits" + COPY)},
    )

    files, differences = backported(shipped, fix)

    assert files["src/reader.c"] == edited(READER, COPY, check % "fits" + COPY)
    assert "`name_fits` is `fits` in this release" in differences


def test_a_function_that_was_replaced_is_no_rename(upstream, backported):
    header = HEADER + HELPER
    shipped = SOURCE | {"src/quill.h": header % ("fits", " * 9")}
    fixed = edited(READER, COPY, "    if (!name_fits(length))\n        return -1;\n" + COPY)
    fix = upstream(shipped, {"src/quill.h": header % ("name_fits", " - 1")}, {"src/reader.c": fixed})

    files, differences = backported(shipped, fix)

    assert files["src/reader.c"] == fixed and differences.startswith("it is a prerequisite")


def test_a_renamed_type_gets_its_old_name(upstream, backported, package):
    def source(name, check=""):
        reader = edited(READER, "size_t length = data[2];", f"{name} length = data[2];{check}")
        return {"src/quill.h": f"typedef unsigned {name};\n{HEADER}", "src/reader.c": reader}

    check = "\n    length &= (%s)31;"
    fix = upstream(source("len_t"), source("quill_len"), source("quill_len", check % "quill_len"))

    assert backported(source("len_t"), fix)[0] == source("len_t", check % "len_t")
    assert isinstance(outcome_of(package(source("len_t", check % "len_t")), fix), AlreadyPresent)


def test_a_renamed_file_is_found_though_its_hunk_says_little(upstream, backported):
    table = "".join(f"int value_{number} = {number};\n" for number in range(20))
    fix = upstream(
        {"old.c": table + "\n\n\n\nint a = 1;\n"},
        {"old.c": None, "lib/new.c": table + "\n\n\n\nint a = 1;\n"},
        {"lib/new.c": table + "\n\n\n\nint a = 2;\n"},
    )

    files, differences = backported({"old.c": table + "\n\n\n\nint a = 1;\n"}, fix)

    assert files["old.c"].endswith("a = 2;\n") and differences == "lib/new.c is old.c in this release"


NARROW = edited(READER, COPY, "    memcpy(q->name, data + 3, (char)length);\n")


def test_a_small_prerequisite_is_taken_as_a_patch_of_its_own(upstream, package):
    fix = upstream(with_reader(NARROW), {"NOTES": "x\n"}, SOURCE, with_reader(FIXED_READER))
    checkout = package(with_reader(NARROW))

    outcome = outcome_of(checkout, fix)

    first, second = outcome.report.patches
    assert (first.differences, second.differences) == (
        ["it is a prerequisite: the fix does not fit without it"],
        [],
    )
    assert b"Step 2\n" in write_change(checkout, outcome)[first.name]
    assert isinstance(outcome_of(checkout, fix), AlreadyPresent)


def test_a_large_prerequisite_is_only_named(upstream, package):
    fix = upstream(
        with_reader(NARROW), SOURCE | {"src/more.c": "int more;\n" * 50}, with_reader(FIXED_READER)
    )

    outcome = outcome_of(package(with_reader(NARROW)), fix)

    assert isinstance(outcome, Declined) and "(Step 1)" in outcome.next_step


def test_a_prerequisite_that_does_not_apply_exactly_is_only_named(upstream, package):
    fix = upstream(with_reader(NARROW), SOURCE, with_reader(FIXED_READER))

    outcome = outcome_of(package(with_reader(edited(NARROW, "q->count += 1", "q->count++"))), fix)

    assert isinstance(outcome, Declined) and "(Step 1)" in outcome.next_step


def test_nothing_is_adapted_from_history_if_adaptation_is_off(upstream, package):
    fix = upstream(with_reader(NARROW), SOURCE, with_reader(FIXED_READER))

    assert isinstance(outcome_of(package(with_reader(NARROW)), fix, backport={"adapt": False}), Declined)


def test_a_clone_that_lacks_the_fix_changes_nothing_and_is_not_changed(upstream, backported, fix, tmp_path):
    other = upstream({"other.c": "int a;\n"}).repository
    before = files_below(tmp_path / ".git" / "objects"), sorted(tmp_path.rglob("*"))

    files, _ = backported(SOURCE, Fix(fix.patch, "fix.patch", repository=other))

    assert CHECK in files["src/reader.c"]
    assert (files_below(tmp_path / ".git" / "objects"), sorted(tmp_path.rglob("*"))) == before


def test_a_folder_that_is_no_repository_is_refused(tmp_path):
    with pytest.raises(InputError, match="not a git repository"):
        Clone(tmp_path)


@pytest.mark.parametrize(("limit", "is_taken"), [("NAME_SIZE", True), ("name_limit()", False)])
def test_a_small_function_comes_without_the_large_commit_that_brought_it(upstream, package, limit, is_taken):
    helper = f"/* Has room? */\nstatic int fits(size_t length)\n{{\n    return length < {limit};\n}}\n\n"
    later = edited(READER, "int read_name", helper + "int read_name")
    header = HEADER + "int name_limit(void);\n" + "".join(f"int option_{n}(void);\n" for n in range(50))
    fixed = edited(later, COPY, "    if (!fits(length))\n        return -1;\n" + COPY)
    fix = upstream(SOURCE, {"src/reader.c": later, "src/quill.h": header}, {"src/reader.c": fixed})

    outcome = outcome_of(package(), fix)

    assert isinstance(outcome, Declined) is not is_taken
    if is_taken:
        patches = [action.data for action in outcome.file_actions if action.file_path.endswith(".patch")]
        assert patched_by_hand(SOURCE, patches)["src/reader.c"].decode() == fixed
