"""What becomes of each carried patch. rpmbuild judges the changed package."""

import gzip
import shutil

import pytest

from tests.support.packages import CHECK, COPY, FIXED_READER, HEADER, READER, edited, make_patch
from tests.support.updates import OLD, Upgrade, fates, files_of

pytestmark = pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpmbuild is not installed")
NAME, PATH = "CVE-2026-1001.patch", "src/reader.c"
SUBJECT = "Refuse a name that is too long"
FLAGS = "    q->flags = data[1];\n"
MASKED = "    q->flags = data[1] & KNOWN_FLAGS;\n"
WITH_FLAGS = OLD | {"src/quill.h": f"#define KNOWN_FLAGS 3\n{HEADER}"}
# Upstream's later work on the very lines of the fix.
REWORKED = edited(
    edited(FIXED_READER, CHECK, "    if (name_is_too_long(q, length))\n        return QUILL_BAD_NAME;\n"),
    COPY,
    "    copy_name(q, data + 3, length);\n",
)
DRIFTED = edited(READER, '    log_event(q, "name");\n', '    log_event(q, "name");\n    q->seen = 1;\n')


def patch(after, before=READER, subject=SUBJECT, **more):
    return make_patch({PATH: before}, {PATH: after}, subject, **more)


FIX = patch(FIXED_READER)


@pytest.mark.parametrize(
    "prep", ["%autosetup -p1", "%autosetup -S git_am", "%setup -q\n%patch -P1 -p1\n%patch -P2 -p1"]
)
def test_one_is_dropped_and_one_is_kept(tmp_path, prep):
    own = make_patch(OLD, {"src/quill.h": edited(HEADER, "32", "64")})
    upgrade = Upgrade(tmp_path, {NAME: FIX, "size.patch": own}, prep=prep).release({PATH: FIXED_READER})

    update = upgrade.prepare()

    assert fates(update) == {NAME: "dropped", "size.patch": "kept"}
    assert files_of(update)[NAME] is None and "size.patch" not in files_of(update)
    tree = upgrade.prepped(update)
    assert tree[PATH] == FIXED_READER and "64" in tree["src/quill.h"]
    assert update.report.patches[0].cves == ["CVE-2026-1001"]


@pytest.mark.parametrize("prep", ["%autosetup -p1", "%autosetup -S git", "%autosetup -S git_am"])
def test_a_patch_whose_neighbours_changed_is_refreshed_under_its_own_heading(tmp_path, prep):
    upgrade = Upgrade(tmp_path, {NAME: FIX}, prep=prep).release({PATH: DRIFTED})

    update = upgrade.prepare()

    assert fates(update) == {NAME: "refreshed"}
    assert files_of(update)[NAME].encode().startswith(FIX.partition(b"diff --git")[0])
    assert upgrade.prepped(update)[PATH] == edited(DRIFTED, COPY, CHECK + COPY)


def test_nothing_is_refreshed_when_adapting_is_off(tmp_path):
    update = Upgrade(tmp_path, {NAME: FIX}).release({PATH: DRIFTED}).prepare(adapt=False)
    assert fates(update) == {NAME: "needs_human"} and not update.file_actions


def test_the_half_that_upstream_lacks_stays(tmp_path):
    both = edited(FIXED_READER, FLAGS, MASKED)
    upgrade = Upgrade(tmp_path, {NAME: patch(both)}, WITH_FLAGS).release({PATH: FIXED_READER})

    update = upgrade.prepare(history=True)

    assert fates(update) == {NAME: "refreshed"} and "file changed" not in files_of(update)[NAME]
    assert upgrade.prepped(update)[PATH] == both


@pytest.mark.parametrize(
    "release",
    [
        {PATH: edited(READER, COPY, "    copy_name(q, data + 3, data[2]);\n").replace("length", "count")},
        {PATH: None},
        {PATH: "int read_name(void) { return 0; }\n"},
    ],
)
@pytest.mark.parametrize("history", [False, True])
def test_a_patch_is_never_dropped_for_failing_to_apply(tmp_path, release, history):
    update = Upgrade(tmp_path, {NAME: FIX}).release(release).prepare(history=history)
    assert fates(update) == {NAME: "needs_human"} and not update.file_actions
    assert NAME in update.summary and update.report.patches[0].hunks


def test_a_patch_follows_its_file_to_another_name(tmp_path):
    upgrade = Upgrade(tmp_path, {NAME: FIX}).release({PATH: None, "src/name.c": READER})
    assert upgrade.prepped(upgrade.prepare())["src/name.c"] == FIXED_READER


@pytest.mark.parametrize("own", [READER, FIXED_READER])
def test_a_cve_does_not_stay_closed_in_a_new_copy_of_the_code(tmp_path, own):
    upgrade = Upgrade(tmp_path, {NAME: FIX}).release(
        {PATH: own, "src/reader2.c": READER, "tests/reader.c": READER}
    )
    (report,) = upgrade.prepare().report.patches
    assert report.fate == "needs_human" and "src/reader2.c" in report.reason
    assert upgrade.prepare(**{"keep" if own == READER else "drop": (NAME,)}).file_actions


FREE = "    free(q->scratch);\n"
RESET = "\nvoid reset_name(struct quill *q)\n{\n    q->name[0] = 0;\n}\n"


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (
            edited(READER, COPY, COPY + FREE),
            edited(READER, "    q->count += 1;\n", f"    q->count += 1;\n{FREE}"),
        ),
        (edited(READER, COPY, COPY + FREE), edited(READER, "    size_t length", f"{FREE}    size_t length")),
        (READER + RESET, edited(READER, "\nstatic int", f"{RESET}\nstatic int")),
    ],
)
def test_what_upstream_added_at_another_place_is_not_added_again(tmp_path, ours, theirs):
    update = Upgrade(tmp_path, {"own.patch": patch(ours)}).release({PATH: theirs}).prepare()
    assert fates(update)["own.patch"] in ("needs_human", "dropped")


def test_a_changed_interpreter_is_no_comment(tmp_path):
    script = "#!/usr/bin/env python\nimport sys\n" + "".join(f"step_{n}(sys)\n" for n in range(9))
    theirs = script.replace("step_8(sys)", "step_8(sys, safe=True)")
    ours, files = theirs.replace("env python", "python3"), OLD | {"quill.py": script}
    upgrade = Upgrade(tmp_path, {"own.patch": make_patch(files, {"quill.py": ours})}, files)
    assert upgrade.prepped(upgrade.release({"quill.py": theirs}).prepare())["quill.py"] == ours


def test_a_change_of_mode_is_not_lost(tmp_path):
    mode = b"diff --git a/NEWS b/NEWS\nold mode 100644\nnew mode 100755\n"
    own = FIX.replace(b"diff --git", mode + b"diff --git")
    (report,) = Upgrade(tmp_path, {NAME: own}).release({PATH: FIXED_READER}).prepare().report.patches
    assert report.fate == "needs_human" and "the mode that it gives NEWS" in report.reason


@pytest.mark.parametrize(
    ("line", "is_prepared"), [("chmod +x gen.sh", False), ("%install\ncp gen.sh /x", True)]
)
def test_a_line_that_names_a_file_which_is_gone_is_told_of(tmp_path, line, is_prepared):
    upgrade = Upgrade(tmp_path, files=OLD | {"gen.sh": "true\n"}, prep=f"%setup -q\n{line}")
    update = upgrade.release({"gen.sh": None}).prepare()
    assert "the new release has no gen.sh" in " ".join([update.summary, *update.report.caveats])
    assert bool(update.file_actions) == is_prepared


def test_a_patch_that_another_spec_names_keeps_its_file(tmp_path):
    upgrade = Upgrade(tmp_path, {NAME: FIX}).release({PATH: FIXED_READER})
    (upgrade.directory / "quill-static.spec").write_text(f"Patch1: {NAME}\n")
    assert set(files_of(upgrade.prepare())) == {"quill.spec", "sources"}


def test_the_fix_in_dead_code_does_not_count(tmp_path):
    release = {PATH: f"#if 0\n{FIXED_READER}#endif\n{READER.replace('data + 3', 'data + 4')}"}
    assert fates(Upgrade(tmp_path, {NAME: FIX}).release(release).prepare())[NAME] != "dropped"


def test_a_patch_that_a_later_one_edits_goes_with_it(tmp_path):
    final = edited(FIXED_READER, "length >= NAME_SIZE", "length == 0 || too_long(q, length, sizeof(q->name))")
    patches = {NAME: FIX, "later.patch": patch(final, FIXED_READER)}
    assert set(fates(Upgrade(tmp_path, patches).release({PATH: final}).prepare()).values()) == {"dropped"}


def test_a_follow_up_that_upstream_lacks_stays(tmp_path):
    final = edited(FIXED_READER, ">= NAME_SIZE", ">= NAME_SIZE || length > size")
    upgrade = Upgrade(tmp_path, {NAME: FIX, "later.patch": patch(final, FIXED_READER)}).release(
        {PATH: FIXED_READER}
    )
    update = upgrade.prepare(history=True)
    assert (
        fates(update) == {NAME: "dropped", "later.patch": "kept"} and upgrade.prepped(update)[PATH] == final
    )


def test_a_patch_that_takes_a_part_of_an_earlier_one_back_stays_with_it(tmp_path):
    both = edited(FIXED_READER, FLAGS, MASKED)
    patches = {NAME: patch(both), "undo.patch": patch(FIXED_READER, both)}
    upgrade = Upgrade(tmp_path, patches, WITH_FLAGS).release({PATH: f"/* 1.0.1 */\n{READER}"})
    assert upgrade.prepped(upgrade.prepare())[PATH].endswith(FIXED_READER)


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("tests/test_name.c", "int a;\nint skip = 0;\nint b;\n", "int a;\nint skip = 1;\nint b;\n"),
        ("doc/quill.1", ".TH quill\nSee /usr/local.\n", ".TH quill\nSee /usr.\n"),
        ("src/extra.c", None, "int extra(void);\n"),
        (PATH, READER, edited(READER, COPY, f"    /* The caller checks it. */\n{COPY}")),
    ],
)
def test_a_patch_that_changes_no_shipped_code_is_accounted_for_too(tmp_path, path, before, after):
    files = OLD | ({path: before} if before else {})
    patches = {"own.patch": make_patch(files, {path: after})}
    assert fates(Upgrade(tmp_path / "a", patches, files).release({path: after}).prepare()) == {
        "own.patch": "dropped"
    }
    assert fates(Upgrade(tmp_path / "b", patches, files).release().prepare()) == {"own.patch": "kept"}


def test_a_new_file_that_upstream_wrote_otherwise_goes_to_a_person(tmp_path):
    patches = {"own.patch": make_patch(OLD, {"src/extra.c": "int extra(void);\n"})}
    update = Upgrade(tmp_path, patches).release({"src/extra.c": "int other(void);\n"}).prepare()
    assert fates(update) == {"own.patch": "needs_human"}


def test_a_lost_change_to_documentation_is_told(tmp_path):
    files = OLD | {"doc/quill.md": "Names may be long.\n"}
    fix = make_patch(files, {PATH: FIXED_READER, "doc/quill.md": "Names are short.\n"})
    update = Upgrade(tmp_path, {NAME: fix}, files).release({PATH: FIXED_READER}).prepare()
    assert fates(update) == {NAME: "dropped"} and any(
        "doc/quill.md" in each for each in update.report.caveats
    )


def test_a_file_that_prep_edits_first_proves_nothing(tmp_path):
    prep = f"%setup -q\nsed -i s/a/a/ {PATH}\n%patch -P1 -p1"
    assert fates(Upgrade(tmp_path, {NAME: FIX}, prep=prep).release({PATH: FIXED_READER}).prepare()) == {
        NAME: "needs_human"
    }


def test_a_patch_whose_last_hunk_is_cut_short_is_judged_by_what_it_did(tmp_path):
    """Editors take the blank context line off a patch's end, and GNU patch assumes it."""
    before, after = (edited(text, "    q->count += 1;\n", "\n") for text in (READER, FIXED_READER))
    short = patch(after, before).rpartition(b" \n-- \n")[0]
    assert fates(Upgrade(tmp_path, {NAME: short}, OLD | {PATH: before}).release({PATH: after}).prepare()) == {
        NAME: "dropped"
    }


def test_a_compressed_patch_is_not_rewritten(tmp_path):
    update = Upgrade(tmp_path, {"a.patch.gz": gzip.compress(FIX)}).release({PATH: DRIFTED}).prepare()
    assert update.report.patches[0].reason.endswith("compressed") and not update.file_actions


def test_a_patch_of_one_architecture_is_judged_too(tmp_path):
    upgrade = Upgrade(tmp_path, {NAME: FIX}, prep="%setup -q\n%ifarch aarch64\n%patch -P1 -p1\n%endif")
    update = upgrade.release({PATH: FIXED_READER}).prepare()
    assert fates(update) == {NAME: "dropped"} and "%ifarch" not in files_of(update)["quill.spec"]


def test_a_patch_that_is_not_applied_stays(tmp_path):
    update = Upgrade(tmp_path, {NAME: FIX}, prep="%setup -q").release({PATH: FIXED_READER}).prepare()
    assert fates(update) == {NAME: "kept"} and "not checked" in update.report.patches[0].reason


def test_a_patch_named_by_the_version_is_renamed(tmp_path):
    upgrade = Upgrade(tmp_path, {"quill-1.0-name.patch": FIX}).release()
    upgrade.edit_spec("quill-1.0-name", "quill-%{version}-name")
    update = upgrade.prepare()
    assert files_of(update)["quill-1.0-name.patch"] is None and upgrade.prepped(update)[PATH] == FIXED_READER


def test_the_users_word_is_recorded_and_cannot_keep_what_fails(tmp_path):
    upgrade = Upgrade(tmp_path, {NAME: FIX}).release({PATH: REWORKED})
    dropped, kept = upgrade.prepare(drop=(NAME,)), upgrade.prepare(keep=(NAME,))
    assert "on the user's word" in dropped.commit_message
    assert f"nothing shows that the release holds {NAME}" in dropped.report.caveats
    assert fates(kept) == {NAME: "needs_human"}


class TestAncestry:
    def reworked(self, folder, carried, subject=SUBJECT, files=OLD):
        upgrade = Upgrade(folder, {NAME: carried}, files)
        self.fix = upgrade.commit(subject, {PATH: FIXED_READER})
        upgrade.commit("Move the name's checks into helpers", {PATH: REWORKED})
        return upgrade.release()

    @pytest.mark.parametrize("subject", [SUBJECT, "Worded in another way upstream"])
    def test_a_fix_that_upstream_has_since_reworked_is_dropped(self, tmp_path, subject):
        upgrade = self.reworked(tmp_path, FIX, subject)
        assert fates(upgrade.prepare()) == {NAME: "needs_human"}
        (report,) = upgrade.prepare(history=True).report.patches
        assert report.fate == "dropped" and self.fix[:12] in report.reason

    def test_a_patch_that_does_more_than_the_commit_that_it_names_is_not(self, tmp_path):
        more = edited(FIXED_READER, CHECK, f"{CHECK}    assert_not_shared(q->owner);\n")
        (report,) = self.reworked(tmp_path, patch(more)).prepare(history=True).report.patches
        assert report.fate == "needs_human" and "assert_not_shared" in report.reason

    @pytest.mark.parametrize(
        ("check", "subject", "fate"),
        [
            ("length >= NAME_LIMIT", SUBJECT, "dropped"),
            ("length >= NAME_LIMIT", "Another subject", "needs_human"),
            ("length >= NAME_SIZE - 1", SUBJECT, "needs_human"),
            ("length > NAME_SIZE", SUBJECT, "needs_human"),
        ],
    )
    def test_a_backport_may_differ_in_names_but_not_in_its_bound(self, tmp_path, check, subject, fate):
        own = patch(edited(FIXED_READER, "length >= NAME_SIZE", check))
        assert fates(self.reworked(tmp_path, own, subject).prepare(history=True)) == {NAME: fate}

    def test_nor_is_one_with_a_hunk_of_its_own(self, tmp_path):
        upgrade = self.reworked(tmp_path, patch(edited(FIXED_READER, FLAGS, MASKED)), files=WITH_FLAGS)
        assert fates(upgrade.prepare(history=True)) == {NAME: "needs_human"}

    @pytest.mark.parametrize("message", [f'Revert "{SUBJECT}"', "Accept long names again"])
    def test_a_fix_that_upstream_took_back_is_kept(self, tmp_path, message):
        upgrade = Upgrade(tmp_path, {NAME: FIX})
        upgrade.commit(SUBJECT, {PATH: FIXED_READER})
        upgrade.commit(message, {PATH: READER})
        update = upgrade.release({PATH: DRIFTED}).prepare(history=True)
        assert CHECK in upgrade.prepped(update)[PATH] and "took it back" in update.report.patches[0].reason

    @pytest.mark.parametrize("is_with_other_work", [False, True])
    def test_nor_is_it_dropped_when_the_code_has_changed_again(self, tmp_path, is_with_other_work):
        upgrade = Upgrade(tmp_path, {NAME: FIX})
        upgrade.commit(SUBJECT, {PATH: FIXED_READER})
        unfixed = edited(READER, COPY, "    copy_name(q, data + 3, data[2]);\n").replace("length", "count")
        unfixed = edited(
            unfixed, '    log_event(q, "done");', '    if (q->flags)\n        log_event(q, "done");'
        )
        upgrade.commit("Tidy up", {PATH: unfixed if is_with_other_work else READER})
        assert fates(upgrade.release({PATH: unfixed}).prepare(history=True)) == {NAME: "needs_human"}

    def test_a_fix_that_landed_again_after_its_revert_is_dropped(self, tmp_path):
        upgrade = Upgrade(tmp_path, {NAME: FIX})
        for message, text in (
            (SUBJECT, FIXED_READER),
            (f'Revert "{SUBJECT}"', READER),
            (SUBJECT, FIXED_READER),
        ):
            upgrade.commit(message, {PATH: text})
        assert fates(upgrade.release({PATH: REWORKED}).prepare(history=True)) == {NAME: "dropped"}

    def test_of_a_series_the_part_that_upstream_lacks_stays(self, tmp_path):
        final = edited(FIXED_READER, ">= NAME_SIZE", ">= NAME_SIZE || length > size")
        upgrade = Upgrade(
            tmp_path,
            {NAME: FIX + patch(final, FIXED_READER, "Mind the size too")},
            prep="%autosetup -S git_am",
        )
        upgrade.commit(SUBJECT, {PATH: FIXED_READER})
        assert upgrade.prepped(upgrade.release().prepare(history=True))[PATH] == final

    def test_a_commit_that_is_only_mentioned_proves_nothing(self, tmp_path):
        upgrade = Upgrade(tmp_path, {NAME: FIX})
        other = upgrade.commit("Use a helper", {PATH: edited(REWORKED, "name_is_too_long(q, length)", "!q")})
        upgrade.edit_spec("Patch1:", f"# Conflicts with {other}\nPatch1:")
        assert fates(upgrade.release().prepare(history=True))[NAME] != "dropped"
