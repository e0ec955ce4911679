"""The change to the package: patch name and header, spec, Release, metadata and commit message."""

import hashlib
import json
import shutil
from dataclasses import replace

import pytest

from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined
from cve_agent.services.forges.fix import Fix
from tests.support.packages import (
    FIXED_READER,
    FIXED_SOURCE,
    SOURCE,
    edited,
    make_fix,
    make_patch,
    outcome_of,
    patched_by_hand,
    rpmbuild_tree,
    tree_of,
    write_change,
)

NOTES = {"NOTES": "one\n"}
PREPS = [
    "%autosetup -p1",
    "%autosetup -S git",
    "%autosetup -S git_am",
    "%autosetup -N\n%autopatch -p1",
    "%setup -q\n%patch -P 1 -p1",
    "%setup -q\n%patch -P 1 -p1 -b .notes",
]


@pytest.fixture(scope="module")
def earlier():
    return {"notes.patch": make_patch(NOTES, {"NOTES": "two\n"})}


def content(outcome, ending):
    (data,) = [action.data for action in outcome.file_actions if action.file_path.endswith(ending)]
    return data


@pytest.mark.parametrize("prep", PREPS)
def test_the_edited_spec_applies_the_fix_and_a_second_run_finds_it(package, fix, earlier, prep):
    checkout = package(SOURCE | NOTES, patches=earlier, prep=prep)
    (name,) = write_change(checkout, outcome_of(checkout, fix))

    assert tree_of(checkout)["src/reader.c"] == FIXED_READER.encode()
    again = outcome_of(checkout, fix)
    assert isinstance(again, AlreadyPresent) and again.report.carried_by == [name]


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="rpm is not installed")
@pytest.mark.parametrize("prep", PREPS)
def test_rpmbuild_prepares_the_fixed_source(package, fix, earlier, prep):
    checkout = package(SOURCE | NOTES, patches=earlier, prep=prep)
    write_change(checkout, outcome_of(checkout, fix))

    assert rpmbuild_tree(checkout.directory)["quill-1.0/src/reader.c"] == FIXED_READER.encode()


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("Heap overflow in the name reader of Quill", "heap-overflow-in-the-name"),
        ("CVE-2026-1001 quill: Über-long ../names; `rm`", "uber-long-names-rm"),
        ("", None),
        ("!!!", None),
    ],
)
def test_the_patch_is_named_for_its_number_cve_and_title(package, fix, earlier, title, slug):
    outcome = outcome_of(package(SOURCE | NOTES, patches=earlier), fix, title=title)

    assert [(action.action, action.file_path) for action in outcome.file_actions] == [
        ("create", f"rpms/quill/00002-cve-2026-1001-{slug or fix.commit[:12]}.patch"),
        ("update", "rpms/quill/quill.spec"),
    ]


def test_an_unchanged_patch_keeps_upstreams_author_message_and_diff(package, fix):
    outcome = outcome_of(package(), fix, ticket="HUM-7")

    patch = content(outcome, ".patch")
    for part in ("From: Upstream <upstream@example.test>", "overran the buffer", f"Upstream: {fix.origin}"):
        assert part.encode() in patch
    assert patch.endswith(fix.patch[fix.patch.index(b"diff --git") : fix.patch.index(b"-- \n")])
    assert outcome.summary.endswith("1 patch, unchanged from upstream.")
    assert outcome.commit_message == (
        f"Backport CVE-2026-1001 fix to quill\n\nBackport: {fix.origin}\nRef: HUM-7\nCVE: CVE-2026-1001\n"
    )


def test_an_adaptation_is_stated_in_the_summary_patch_and_commit_message(package):
    fix = make_fix(SOURCE | {"NEWS": "old\n"}, FIXED_SOURCE | {"NEWS": "new\n"})
    outcome = outcome_of(package(), fix)

    difference = "left out, as documentation or CI that does not apply: NEWS"
    assert outcome.summary.endswith(f"1 patch, adapted ({difference}).")
    assert f"* {difference}" in outcome.commit_message
    assert f"* {difference}".encode() in content(outcome, ".patch")


def test_a_diff_quoted_in_the_message_is_never_applied(package):
    quoted = "  --- a/NOTES\n  +++ b/NOTES\n  @@ -1 +1 @@\n  -one\n  +evil\n"
    outcome = outcome_of(package(SOURCE | NOTES), make_fix(SOURCE, FIXED_SOURCE, body=quoted))

    assert patched_by_hand(SOURCE | NOTES, [content(outcome, ".patch")])["NOTES"] == b"one\n"


def test_a_bare_diff_gets_the_headers_that_git_am_needs(package, fix):
    bare = Fix(fix.patch[fix.patch.index(b"diff --git") :], "fix.diff")

    assert b"From: " in content(outcome_of(package(prep="%autosetup -S git_am"), bare), ".patch")


@pytest.mark.parametrize(
    ("old", "base", "new"),
    [
        ("4%{?dist}", None, "4.1%{?dist}"),
        ("4.1%{?dist}", None, "4.2%{?dist}"),
        ("16.p2%{?dist}", None, "16.p2.1%{?dist}"),
        ("4.1%{?dist}", {"release": "4.1"}, "4.1.1%{?dist}"),
        ("4.1%{?dist}", {"fedora": {"release": "4.1"}}, "4.1.1%{?dist}"),
        ("4.1%{?dist}", {"fedora": {"release": "4"}}, "4.2%{?dist}"),
    ],
)
def test_release_gets_a_micro_bump(package, fix, old, base, new):
    outcome = outcome_of(package(release=old, metadata=base), fix)

    assert f"Release:        {new}\n".encode() in content(outcome, ".spec")


def test_a_date_shaped_release_goes_to_a_person(refusal, fix):
    assert "date" in refusal(SOURCE, fix, release="20260101%{?dist}")


@pytest.mark.parametrize("origin", [{"release": "3", "branch": "rawhide"}, {"fedora": {"release": "3"}}])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"modification_status": "clean"}, ("modified", "HUM-7: Backport CVE-2026-1001 fix")),
        (
            {"modification_status": "modified", "modification_reason": "Drop X11"},
            ("modified", "Drop X11; HUM-7: Backport CVE-2026-1001 fix"),
        ),
        ({"modification_status": "independent", "modification_reason": "stale"}, ("independent", None)),
    ],
)
def test_metadata_of_either_shape_is_marked_and_otherwise_kept(package, fix, origin, before, after):
    outcome = outcome_of(package(metadata=origin | before), fix, ticket="HUM-7")

    fields = json.loads(content(outcome, "metadata/quill.json"))
    assert (fields.pop("modification_status"), fields.pop("modification_reason", None)) == after
    assert fields == origin


def test_metadata_keeps_its_indentation_and_line_ends(package, fix):
    checkout = replace(
        package(), outside={"metadata/quill.json": b'{\r\n\t"modification_status": "clean"\r\n}\r\n'}
    )

    assert content(outcome_of(checkout, fix), ".json").endswith(b'"modified"\r\n}\r\n')


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [(b"{", "not valid JSON"), (b"[]", "not a JSON object"), (b'{"modification_status": "x"}', "unknown")],
)
def test_bad_metadata_prepares_nothing(package, fix, metadata, cause):
    outcome = outcome_of(replace(package(), outside={"metadata/quill.json": metadata}), fix)

    assert isinstance(outcome, Declined) and cause in outcome.summary


def test_an_archive_pinned_in_signatures_json_is_backported(package, fix):
    checkout = package()
    digest = hashlib.sha256((checkout.directory / "quill-1.0.tar.gz").read_bytes()).hexdigest()
    (checkout.directory / "sources").unlink()
    pins = {"Signatures": {"quill-1.0.tar.gz": digest}}
    (checkout.directory / "quill.signatures.json").write_text(json.dumps(pins))

    outcome = outcome_of(checkout, fix, build={"profile": "azure-linux"})

    assert isinstance(outcome, Change) and "checksum" not in "".join(outcome.report.caveats)
    assert outcome.report.new_release == "4.azl3"


def test_an_existing_file_is_never_overwritten(package, fix):
    checkout = package()
    (checkout.directory / outcome_of(checkout, fix).report.patches[0].name).write_text("mine")

    assert "already has a file named" in outcome_of(checkout, fix).summary


def test_each_commit_of_a_series_becomes_a_patch_and_a_repeat_is_dropped(backported, fix):
    final = FIXED_SOURCE | {"src/reader.c": edited(FIXED_READER, "return -1", "return -2")}

    assert backported(SOURCE, fix, make_fix(FIXED_SOURCE, final), fix) == (final, "")


@pytest.mark.parametrize(
    ("prep", "cause"),
    [
        ("%autosetup -p1\nrm src/reader.c", "deletes src/reader.c"),
        ("%autosetup -p1\ncp src/quill.h src/reader.c", "overwrites src/reader.c"),
        ("%setup -q\nsed -i s/a/b/ src/reader.c\n%patch -P 1 -p1", "cannot be checked"),
        ("%setup -q\n./mangle.sh\n%patch -P 1 -p1", "mangle.sh"),
    ],
)
def test_a_fix_that_prep_would_undo_or_obscure_is_declined(refusal, fix, earlier, prep, cause):
    assert cause in refusal(SOURCE | NOTES, fix, patches=earlier, prep=prep)


@pytest.mark.parametrize("script", ["'/NAME_SIZE/,+1d'", "18,19d", "-e 's/return -1/;/'"])
def test_an_edit_after_the_last_patch_that_may_hit_the_fix_goes_to_a_person(refusal, fix, script):
    assert "its own lines" in refusal(SOURCE, fix, prep=f"%autosetup -p1\nsed -i {script} src/reader.c")


def test_a_carried_patch_that_does_not_apply_is_named(refusal):
    fix = make_fix(SOURCE | {"NEWS": "a\n"}, FIXED_SOURCE | {"NEWS": "b\n"})
    patches = {"news.patch": make_patch({"NEWS": "x\n"}, {"NEWS": "y\n"})}

    assert "news.patch does not apply" in refusal(SOURCE | {"NEWS": "a\n"}, fix, patches=patches)


def test_a_fix_and_its_revert_are_no_change(refusal, fix):
    assert "undo one another" in refusal(SOURCE, fix, make_fix(FIXED_SOURCE, SOURCE, "Revert"))


def test_an_edit_in_place_after_the_last_patch_is_a_caveat(package, fix):
    outcome = outcome_of(package(prep="%autosetup -p1\nsed -i s/a/b/ src/reader.c"), fix)

    assert isinstance(outcome, Change) and "sed -i" in outcome.report.caveats[0]


@pytest.mark.parametrize(
    ("patch", "cause"),
    [
        (b"", "no unified diff"),
        (b"<html><body>Sign in</body></html>", "no unified diff"),
        ("--- a/x\n".encode("utf-16"), "UTF-16"),
        (b"x" * (2**21 + 1), "larger than 2 MiB"),
        (b"--- a/../../x.c\n+++ b/../../x.c\n@@ -1 +1 @@\n-a\n+b\n", "leaves the source tree"),
        (b"--- /dev/null\n+++ b/.git/hooks/x\n@@ -0,0 +1 @@\n+b\n", "leaves the source tree"),
        (b"--- a/src/reader.c\n+++ b/src/reader.c\n@@ -1,9 +1,9 @@\n-a\n+b\n", "malformed or cut short"),
        (b"diff --git a/x.c b/y.c\ncopy from x.c\ndeleted file mode 100644\n", "names only one file"),
        (b"--- /dev/null\n+++ b/" + b"x/" * 5000 + b"y.c\n@@ -0,0 +1 @@\n+b\n", "path is longer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_patch_is_declined_with_its_cause(refusal, patch, cause):
    assert cause in refusal(SOURCE, Fix(patch, "fix.patch"))
