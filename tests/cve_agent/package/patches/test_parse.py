import pytest
from hypothesis import given
from hypothesis import strategies as st

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.diff import Edit, split_lines
from cve_agent.package.patches.exact import apply_unambiguous
from cve_agent.package.patches.mail import read_mailbox
from cve_agent.package.patches.parse import parse_patch
from cve_agent.package.patches.programs import Rejected, run_engine
from cve_agent.package.patches.render import FileChange, render_diff
from tests.support.packages import make_patch

HUNK = b"@@ -1,2 +1,2 @@\n a\n-b\n+c\n"
LINES = st.lists(
    st.sampled_from([b"a\n", b"b\n", b"\n", b"-- x\n", b"\xff\r\n", b"@@ -1 +1 @@\n"]), max_size=20
)


@pytest.mark.parametrize(
    ("header", "old", "new"),
    [
        (b"--- a/x.c\n+++ b/x.c\n", "a/x.c", "b/x.c"),
        (b"--- x.c.orig\t2026-01-01 10:00:00\n+++ x.c 2026-01-02 10:00:00\n", "x.c.orig", "x.c"),
        (b"--- a/x y.c\t\n+++ b/x y.c\t\n", "a/x y.c", "b/x y.c"),
        (b'--- "a/\\303\\274.c"\n+++ "b/\\303\\274.c"\n', "a/ü.c", "b/ü.c"),
        (b"--- a/x.c\t1970-01-01 00:00:00.0 +0000\n+++ b/x.c\n", None, "b/x.c"),
    ],
)
def test_file_names_are_read_as_the_tools_write_them(header, old, new):
    (diff,) = parse_patch(b"Some words\n" + header + HUNK).files

    assert (diff.old_path, diff.new_path, diff.hunks[0].new) == (old, new, [b"a\n", b"c\n"])


@pytest.mark.parametrize(
    ("body", "obstacle"),
    [
        (HUNK[:-3], "cut short"),
        (HUNK + b"+d\n", "outside every hunk"),
        (b"@@ -x +y @@\n", "malformed"),
        (b"@@ -1,999999999 +1,999999999 @@\n a\n", "cut short"),
    ],
)
def test_a_damaged_hunk_is_an_obstacle_and_not_a_smaller_change(body, obstacle):
    assert obstacle in parse_patch(b"--- a/x\n+++ b/x\n" + body).files[0].obstacle


def test_a_mailbox_is_split_into_commits_with_their_authors():
    first = make_patch({"x": "a\n"}, {"x": "b\n"}, "First", "Why it changes.")
    commits = read_mailbox(first + make_patch({"y": "a\n"}, {"y": "b\n"}, "Second")).commits

    assert [commit.files[0].new_path for commit in commits] == ["b/x", "b/y"]
    assert (commits[0].sha, commits[0].message) == (first.split()[1].decode(), b"Why it changes.")
    assert b"From: Upstream" in commits[1].headers


def test_a_mailbox_that_is_cut_short_is_refused():
    patch = make_patch({"x": "a\n"}, {"x": "b\n"})

    with pytest.raises(Unsupported, match="commit 2 of 2: it holds no unified diff"):
        read_mailbox(patch + patch[:120])


def test_a_hunk_without_a_file_header_is_refused():
    with pytest.raises(Unsupported, match="belongs to no file header"):
        read_mailbox(b"--- a/x\n+++ b/x\n" + HUNK + b"stray words\n" + HUNK)


@given(LINES, LINES, st.data(), st.sampled_from(["patch", "git_apply"]), st.sampled_from([b"", b"end"]))
def test_a_rendered_diff_reads_back_and_real_programs_agree(lines, added, data, engine, tail):
    start = data.draw(st.integers(0, len(lines)))
    edit = Edit(start, data.draw(st.integers(start, len(lines))), (*added, b"new\n"))
    change = FileChange("src/a b.c", b"".join(lines) + tail, (edit,))
    patch = render_diff(change)

    assert apply_unambiguous(change.before, parse_patch(patch).files[0].hunks) == change.after
    assert run_engine(engine, {change.path: change.before}, [patch]) == {change.path: change.after}


def test_only_a_line_feed_ends_a_line():
    assert split_lines(b"a\rb\x0cc\nd") == [b"a\rb\x0cc\n", b"d"]


def test_a_shifted_hunk_with_two_places_is_left_to_the_real_program():
    assert (
        apply_unambiguous(b"x\na\nb\na\nb\n", parse_patch(b"--- a/x\n+++ b/x\n" + HUNK).files[0].hunks)
        is None
    )


@pytest.mark.parametrize("engine", ["patch", "git_apply"])
def test_a_patch_program_writes_nothing_outside_its_folder(engine, tmp_path):
    path = "../" * 12 + str(tmp_path / "escaped").lstrip("/")

    with pytest.raises(Rejected):
        run_engine(engine, {}, [f"--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+x\n".encode()])

    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("before", [b"", b"--- a/x\n+++ b/x\n" + HUNK])
def test_an_ed_script_never_reaches_gnu_patch(before):
    with pytest.raises(Rejected, match="hand to ed"):
        run_engine("patch", {"x": b"a\nb\n"}, [before + b"--- a/x\n+++ b/x\n1d\n"])
