"""Saved mail is read as `git am` reads it, and a partial copy is refused."""

import re

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.patches.mail import message_of, read_mailbox
from cve_agent.package.patches.parse import parse_patch
from cve_agent.remedies.backport.upstream import upstream_commits
from cve_agent.services.forges.fix import Fix
from tests.support import mail
from tests.support.git import commit, git
from tests.support.packages import (
    FIXED_SOURCE,
    SOURCE,
    make_package,
    make_patch,
    outcome_of,
    patched_by_hand,
    tree_of,
    write_change,
)

TEXT = "".join(f"int value{number} = 0x3D;\n" for number in range(40))
LONG = "a_directory_with_a_long_name/and_another_one_below_it/and_one_more/"


def changed(*numbers):
    return re.sub(f"(?<=value({'|'.join(map(str, numbers))}) = )0x3D", "größe ==41" + " + 1" * 30, TEXT)


@pytest.fixture(scope="module")
def patch():
    return make_patch({"a.c": TEXT}, {"a.c": changed(11, 31)}, "Mend it", "Why.\nFrom now on it holds.")


def series(repo, *states, options=()):
    for number, files in enumerate(states):
        commit(repo, f"Step {number}", files)
    names = git(repo, "format-patch", f"-{len(states) - 1}", "-o", ".git/out", *options).decode().split()
    return [(repo / name).read_bytes() for name in names]


@pytest.fixture(scope="module")
def three(tmp_path_factory):
    """A cover letter and its three patches."""
    states = [{"a.c": changed(*range(10, end))} for end in (11, 12, 13)]
    return series(tmp_path_factory.mktemp("three"), {"a.c": TEXT}, *states, options=["--cover-letter"])


def titles(*patches):
    commits = upstream_commits([Fix(patch, f"{index}.patch") for index, patch in enumerate(patches)])
    return [int(re.search(rb"Step (\d)", commit.mail.headers)[1]) for commit in commits]


def read_by_git(folder, data):
    """The author, subject, message and diffs of each mail."""
    (folder / "mbox").write_bytes(data)
    count = int(git(folder, "mailsplit", "-b", "--mboxrd", "-o.", "mbox"))
    for number in range(1, count + 1):
        info = git(folder, "mailinfo", "message", "diff", stdin=(folder / f"{number:04}").read_bytes())
        diffs = [diff.raw for diff in parse_patch((folder / "diff").read_bytes()).files]
        yield info.split(), (folder / "message").read_bytes().strip(), diffs


@pytest.mark.parametrize("form", mail.FORMS)
@pytest.mark.parametrize("archived", [False, True])
def test_a_saved_mail_reads_as_git_reads_it(tmp_path, patch, form, archived):
    data = mail.FORMS[form](patch)
    data = mail.archive(data, data) if archived and b"\r" not in data else data
    expected = list(read_by_git(tmp_path, data))

    found = [
        (
            git(tmp_path, "mailinfo", "m", "d", stdin=each.headers + b"\n").split(),
            each.message,
            [each.files[0].raw],
        )
        for each in read_mailbox(data).commits
    ]

    assert found == expected
    assert found[0][2] == [read_mailbox(patch).commits[0].files[0].raw]


@pytest.mark.parametrize(
    "separator",
    [
        mail.SEPARATOR,
        b"From someone at example.test  Mon Jan  5 10:00:00 2026\n",
        b"From 1234@xxx Mon Jan 05 10:00:00 +0000 2026\n",
        b"From - Mon Jan 05 10:00:00 2026\n",
    ],
)
def test_an_archive_gives_its_patches_in_order_without_the_discussion(three, separator):
    cover, first, second, third = map(mail.plain, three)
    reply = mail.letter(b"Re: [PATCH 1/3] Step 1", re.sub(rb"(?m)^", b"> ", first) + b"\nFine.\n")
    mails = cover, second, mail.encoded(first), reply, mail.letter(b"Release plans"), third

    assert titles(mail.archive(*mails, separator=separator)) == [1, 2, 3]


@pytest.mark.parametrize("encoding", [b"quoted-printable", b"base64", b"8bit"])
def test_attached_patches_keep_their_own_headers(three, encoding):
    data = mail.patches_attached(*three[1:], encoding=encoding)

    assert (
        read_mailbox(data).commits
        == read_mailbox(mail.archive(data)).commits
        == read_mailbox(b"".join(three)).commits
    )


def test_the_message_of_an_encoded_mail_is_decoded(patch):
    assert message_of(mail.encoded(patch, b"base64")) == "Mend it\n\nWhy.\nFrom now on it holds."


@pytest.mark.parametrize("form", mail.FORMS)
def test_the_saved_patch_has_no_header_of_the_encoding_that_it_came_in(tmp_path, form):
    checkout = make_package(tmp_path, SOURCE, prep="%autosetup -p1 -S git_am")
    fix = Fix(mail.FORMS[form](make_patch(SOURCE, FIXED_SOURCE)), "fix.eml")

    (saved,) = write_change(checkout, outcome_of(checkout, fix)).values()

    assert not re.search(rb"quoted-printable|base64|flowed|multipart", saved)
    assert patched_by_hand(SOURCE, [saved]) == tree_of(checkout)
    assert tree_of(checkout)["src/reader.c"].decode() == FIXED_SOURCE["src/reader.c"]


@pytest.fixture(scope="module")
def varied(tmp_path_factory):
    """Every kind of name and entry that a diffstat has."""
    before = {"gone.c": "x\n", f"{LONG}old/x.c": TEXT, "lib/old.c": TEXT + "b\n" * 99, "z.c": TEXT * 2}
    after = dict.fromkeys(before) | {
        f"{LONG}x.c": changed(11),
        f"{LONG}{'long' * 20}.c": "y\n",
        "lib/new.c": TEXT + "b\n" * 99,
        "logo.bin": b"\0\1",
        "tü | b.c": "z\n",
        "z.c": changed(11, 31) + TEXT,
    }
    return series(tmp_path_factory.mktemp("varied"), before, after)[0]


def test_a_whole_patch_agrees_with_its_diffstat_even_under_other_paths(varied):
    moved = re.sub(rb" ([ab])/z\.c", rb" \1/y.c", varied)

    assert len(read_mailbox(varied).commits[0].files) == len(read_mailbox(moved).commits[0].files) == 7


def test_a_copy_that_lacks_any_file_or_hunk_is_refused(varied):
    for diff in read_mailbox(varied).commits[0].files:
        with pytest.raises(Unsupported, match=r"lists 7 files, but its diff has 6; .* is missing"):
            read_mailbox(varied.replace(diff.raw, b""))
    with pytest.raises(Unsupported, match=r"counts 4 changed lines in 'z\.c', but its diff has 2"):
        read_mailbox(varied[: varied.rindex(b"@@ -")])


def test_a_diffstat_that_the_message_quotes_is_not_compared(patch):
    quote = b"It was:\n b.c | 9 +++++++++\n c.c | 1 +\n 2 files changed, 10 insertions(+)\nand is smaller.\n"

    assert len(read_mailbox(quote + patch[patch.index(b"diff --git") :]).commits) == 1


def test_a_copy_that_ends_within_an_added_line_is_refused():
    with pytest.raises(Unsupported, match="ends in an added line"):
        read_mailbox(b"--- a/x\n+++ b/x\n@@ -1 +1 @@\n-limit = 1000\n+limit = 1")


def test_a_multipart_mail_that_is_cut_short_is_refused(three):
    data = mail.patches_attached(*three[1:])

    with pytest.raises(Unsupported, match="cut short"):
        read_mailbox(data[: data.rindex(b"--cut\n")])


@pytest.mark.parametrize(("kept", "lost"), [((1, 2), "3/3"), ((1, 3), "2/3"), ((0, 1), "2/3")])
def test_a_mailbox_that_lost_a_mail_of_its_series_is_refused(three, kept, lost):
    with pytest.raises(Unsupported, match=f"lacks mail {lost}"):
        titles(b"".join(three[index] for index in kept))


def test_a_series_may_come_in_several_files_or_in_part(three):
    assert titles(three[1] + three[2], three[3]) == [1, 2, 3]
    assert titles(three[1], three[3]) == [1, 3]


@pytest.mark.parametrize(
    ("tag", "cause"), [(b"Re: [PATCH 3/3]", "reply .* holds a diff"), (b"[PATCH v2 3/3]", "several versions")]
)
def test_a_thread_with_rival_diffs_is_refused(three, tag, cause):
    with pytest.raises(Unsupported, match=cause):
        read_mailbox(mail.archive(*map(mail.plain, [*three, three[3].replace(b"[PATCH 3/3]", tag)])))


def test_a_change_that_is_reverted_and_made_again_is_kept(tmp_path):
    old, new = {"a.c": TEXT}, {"a.c": changed(11)}
    patches = series(tmp_path, old, new, old | {"b.c": "more\n"}, new)
    whole = b"".join(patches)

    assert titles(whole) == titles(*patches) == [1, 2, 3]
    assert titles(whole, whole) == titles(whole, patches[1]) == [1, 2, 3]


def test_a_commit_that_is_given_twice_counts_once(three):
    _, first, second, _ = three
    on_a_branch = mail.plain(first).replace(b"@@ -8,7 +8,7", b"@@ -9,7 +9,7")

    assert titles(first, second, first, on_a_branch) == [1, 2]


def test_the_same_change_to_twin_code_is_two_commits(tmp_path):
    patches = series(tmp_path, {"a.c": TEXT * 2}, {"a.c": changed(11) + TEXT}, {"a.c": changed(11) * 2})

    assert titles(b"".join(patches)) == [1, 2]


@pytest.mark.parametrize("suffix", [b" ", b" (by the list)"])
def test_an_encoding_is_known_by_its_first_word(patch, suffix):
    data = mail.encoded(patch).replace(b"quoted-printable", b"Quoted-Printable" + suffix)

    assert read_mailbox(data).commits[0].files == read_mailbox(patch).commits[0].files


@pytest.mark.parametrize("plain_first", [False, True])
@pytest.mark.parametrize("damaged", [0, 1])
def test_a_damaged_separator_does_not_lose_an_encoded_mail(patch, plain_first, damaged):
    encoded = mail.encoded(patch, b"base64")
    mails = [mail.plain(patch) if plain_first and damaged else encoded, encoded]
    separators = [mail.SEPARATOR, mail.SEPARATOR]
    separators[damaged] = mail.SEPARATOR.replace(b" ", "\N{NO-BREAK SPACE}".encode())

    with pytest.raises(Unsupported, match="damaged"):
        read_mailbox(b"".join(line + text for line, text in zip(separators, mails, strict=True)))


@pytest.mark.parametrize("parameter", [b"boundary*=idna''%ff", b"x*=a; x*0=b"])
def test_a_content_type_that_the_library_cannot_read_is_refused(patch, parameter):
    with pytest.raises(Unsupported, match="Content-Type is damaged"):
        read_mailbox(mail.diff_attached(patch).replace(b'boundary="cut"', parameter))
