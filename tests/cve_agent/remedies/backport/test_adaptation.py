"""Each step of adaptation, and the look-alike that it must decline."""

from dataclasses import replace

import pytest

from cve_agent.remedies.backport.outcome import Declined
from tests.support.packages import (
    BUILT,
    CHECK,
    COPY,
    FIXED_READER,
    FIXED_SOURCE,
    HEADER,
    READER,
    SOURCE,
    edited,
    link,
    make_fix,
    outcome_of,
    with_reader,
)

DRIFTED = edited(READER, '    log_event(q, "name");\n', "    q->flags |= 2;\n")


def fixed(text):
    return edited(text, COPY, CHECK + COPY)


def under(prefix, files):
    return {prefix + path: text for path, text in files.items()}


def test_an_offset_alone_is_no_adaptation(backported, fix):
    shifted = "\n" * 40 + READER

    assert backported(with_reader(shifted), fix) == (with_reader(fixed(shifted)), "")


def test_a_monorepo_prefix_is_stripped(backported):
    fix = make_fix(under("libs/quill/", SOURCE), under("libs/quill/", FIXED_SOURCE))

    assert backported(SOURCE, fix) == (
        FIXED_SOURCE,
        "the directory prefix libs/quill/ is stripped from its paths",
    )


def test_a_prefix_stays_when_the_original_path_exists(backported):
    fix = make_fix(under("lib/", SOURCE), under("lib/", FIXED_SOURCE))

    other = {"src/reader.c": "int other;\n"}

    assert backported(other | under("lib/", SOURCE), fix)[0] == other | under("lib/", FIXED_SOURCE)


def test_a_bundled_copy_is_found_but_two_are_declined(backported, refusal, fix):
    assert backported(under("vendor/q/", SOURCE), fix)[0] == under("vendor/q/", FIXED_SOURCE)
    assert "more than once" in refusal(under("a/", SOURCE) | under("b/", SOURCE), fix)


@pytest.mark.parametrize("path", ["CHANGELOG.md", "docs/names.rst", ".github/workflows/ci.yml", "tests/t1.c"])
def test_a_file_that_is_not_source_is_left_out_only_if_it_does_not_fit(backported, path):
    fix = make_fix(SOURCE | {path: "int a;\n"}, FIXED_SOURCE | {path: "int b;\n"})

    assert backported(BUILT | {path: "int a;\n"}, fix) == (BUILT | FIXED_SOURCE | {path: "int b;\n"}, "")
    files, differences = backported(BUILT | {path: "int c;\n"}, fix)
    assert files == BUILT | FIXED_SOURCE | {path: "int c;\n"}
    assert differences.startswith("left out") and path in differences


def test_tests_that_need_a_missing_name_are_left_out(backported):
    fix = make_fix(
        SOURCE, FIXED_SOURCE | {"tests/names.c": "int main(void)\n{\n    return run_suite();\n}\n"}
    )

    files, differences = backported(BUILT, fix)

    assert files == BUILT | FIXED_SOURCE and "run_suite" in differences


@pytest.mark.parametrize("path", ["src/writer.c", "src/history.c", "Makefile.am", "man/man.c"])
def test_a_source_hunk_is_never_dropped(refusal, path):
    fix = make_fix(SOURCE | {path: "int a;\n"}, FIXED_SOURCE | {path: "int b;\n"})

    assert f"1 of the fix's 2 source changes does not fit; in {path}" in refusal(SOURCE, fix)


def test_a_moved_file_is_followed(backported, fix):
    files, differences = backported({"lib/parse.c": READER, "lib/quill.h": HEADER}, fix)

    assert files["lib/parse.c"] == FIXED_READER
    assert differences == "src/reader.c is lib/parse.c in this release"


def test_a_sibling_of_the_changed_file_is_not_taken_for_it(refusal):
    sibling = {"src/legacy.c": READER, "src/quill.h": HEADER}

    assert "not in the packaged source" in refusal(sibling, make_fix(SOURCE | sibling, FIXED_SOURCE))


@pytest.mark.parametrize(
    "variant",
    [
        READER.replace("    ", "\t"),
        edited(READER, "q->length = length;", "q->length=length; /* bytes */"),
        edited(READER, 'log_event(q, "name");', 'log_event(q,\n        "name");'),
    ],
    ids=["tabs", "spaces and a comment", "line breaks"],
)
def test_white_space_and_comments_may_differ(backported, fix, variant):
    files, differences = backported(with_reader(variant), fix)

    assert files["src/reader.c"].replace(CHECK, "") == variant
    assert files["src/reader.c"].partition(CHECK)[2].lstrip().startswith("memcpy")
    assert "white space" in differences


def test_rewrapped_lines_that_the_fix_changes_are_replaced_whole(backported):
    bounded = "    memcpy(q->name, data + 3, length % NAME_SIZE);\n"
    fix = make_fix(SOURCE, with_reader(edited(READER, COPY, bounded)))
    wrapped = edited(READER, "data + 3, length", "data + 3,\n           length")

    assert backported(with_reader(wrapped), fix)[0] == with_reader(edited(READER, COPY, bounded))


def test_white_space_in_a_string_is_code(refusal):
    spaced = edited(READER, '"name"', '"a name"')
    fix = make_fix(with_reader(spaced), with_reader(edited(spaced, '(q, "a name"', '(0, "a name"')))

    assert "read differently" in refusal(
        with_reader(edited(spaced, "a name", "a  name")), replace(fix, read_file=None)
    )


def test_python_indentation_is_code(refusal):
    old = "def load(path):\n    check(path)\n    data = fetch(path)\n    return data\n"
    fix = make_fix({"q.py": old}, {"q.py": edited(old, "fetch(path)", "fetch(path.strip())")})

    assert "does not fit" in refusal({"q.py": edited(old, "    data =", "    if path:\n        data =")}, fix)


def test_crlf_and_latin_1_bytes_survive(backported, fix):
    text = ("/* caf\xe9 */\n" + READER).replace("\n", "\r\n")

    files, _ = backported(with_reader(text.encode("latin-1")), fix)

    assert files["src/reader.c"] == ("/* caf\xe9 */\n" + FIXED_READER).replace("\n", "\r\n")


@pytest.mark.parametrize("saved", [lambda data: data.replace(b"\n", b"\r\n"), b"\xef\xbb\xbf".__add__])
def test_a_fix_saved_with_crlf_or_a_bom_is_the_same_fix(backported, fix, saved):
    assert backported(SOURCE, replace(fix, patch=saved(fix.patch))) == (FIXED_SOURCE, "")


def test_a_hunk_is_re_anchored_when_its_context_drifted(backported, fix):
    files, differences = backported(with_reader(DRIFTED), fix)

    assert files == with_reader(fixed(DRIFTED)) and "re-anchored" in differences


def test_adaptation_can_be_turned_off(refusal, fix):
    assert "as it is" in refusal(with_reader(DRIFTED), fix, settings={"backport": {"adapt": False}})


def test_a_hunk_never_lands_in_another_function(refusal, fix):
    other = READER.replace("read_name", "read_title") + "\nint read_name(void)\n{\n    return 0;\n}\n"

    assert "not in read_name" in refusal(with_reader(other), fix)


def test_of_two_like_functions_upstreams_is_the_one_changed(backported):
    twin = READER.replace("read_name", "read_title") + "\n"
    own = READER[READER.index("int read_name") :]

    fix = make_fix(with_reader(twin + own), with_reader(twin + fixed(own)))

    assert backported(with_reader(twin + own), fix)[0] == with_reader(twin + fixed(own))


def test_a_hunk_that_fits_twice_is_declined(refusal, fix):
    fix = replace(fix, read_file=None)
    block = DRIFTED[DRIFTED.index("    q->flags |= 2") : DRIFTED.index('    log_event(q, "done")')]

    assert "more than one place" in refusal(with_reader(edited(DRIFTED, block, block * 2)), fix)


def test_a_check_is_not_put_beside_unknown_code(refusal, fix):
    unknown = edited(READER, COPY, "    length = grow_buffers(size * 2);\n" + COPY)

    assert "place is not certain" in refusal(with_reader(unknown), fix)


def test_the_end_of_the_file_alone_is_no_anchor(refusal):
    fix = make_fix({"a.c": "int gone;\n"}, {"a.c": "int gone;\nint added;\n"})

    assert "place is not certain" in refusal({"a.c": "void other(void);\n"}, fix)


def test_a_new_function_goes_beside_its_upstream_neighbour(backported):
    helper = "static int fits(size_t length)\n{\n    return length < NAME_SIZE;\n}\n\n"

    def mended(text):
        return edited(fixed(text), "int read_name", helper + "int read_name").replace(
            "length >= NAME_SIZE", "!fits(length)"
        )

    upstream = edited(READER, "int read_name", "void reset(void)\n{\n    clear_all();\n}\n\nint read_name")
    fix = make_fix(with_reader(upstream), with_reader(mended(upstream)))

    assert backported(SOURCE, fix)[0] == with_reader(mended(READER))


def test_a_three_way_merge_places_what_the_hunk_alone_cannot(backported, refusal):
    block = (
        "    step(a);\n    step(b);\n    step(c);\n    use(a);\n    step(d);\n    step(e);\n    step(f);\n"
    )
    first, second = "void run(int a)\n{\n    begin(a);\n" + block + "    turn(a);\n", "    end(a);\n}\n"
    fix = make_fix(
        {"run.c": first + block + second}, {"run.c": first + edited(block, "use(a)", "use(a & 7)") + second}
    )
    packaged = {"run.c": "int level;\n" + first + block + second}

    assert "more than one place" in refusal(packaged, replace(fix, read_file=None))
    files, differences = backported(packaged, fix)
    assert files["run.c"] == "int level;\n" + first + edited(block, "use(a)", "use(a & 7)") + second
    assert "three-way merge" in differences


def test_files_are_created_deleted_and_renamed(backported):
    before = SOURCE | {"src/old.c": "int old;\n", "src/a b.c": "int spaced;\n" * 9}
    after = FIXED_SOURCE | {"src/new.c": "int fresh;", "src/ü.c": "int spaced;\n" * 9}
    fix = make_fix(before, after | {"src/old.c": None, "src/a b.c": None})

    assert backported(before, fix)[0] == after
    assert backported(before | with_reader(DRIFTED), fix)[0] == after | with_reader(fixed(DRIFTED))


def test_a_binary_source_change_is_declined(refusal):
    assert "binary" in refusal(SOURCE, make_fix(SOURCE, FIXED_SOURCE | {"src/table.bin": b"\0\1"}))


@pytest.mark.parametrize(
    ("target", "cause"), [("/tmp", "leaves the build"), ("../..", "leads out"), ("src", "in the way")]
)
def test_a_fix_cannot_write_through_a_link(refusal, target, cause):
    fix = make_fix(SOURCE, FIXED_SOURCE | {"out/x.c": "int x;\n"})

    assert cause in refusal(SOURCE | {"out": link(target)}, fix)


def test_a_declined_fix_comes_with_a_head_start(package):
    header = edited(HEADER, "32", "64")
    reader = edited(READER, COPY, "    memmove(q->name, data + 3, length);\n")
    fix = make_fix(SOURCE | {"NEWS": "a\n"}, {"src/reader.c": reader, "src/quill.h": header, "NEWS": "b\n"})

    outcome = outcome_of(
        package(with_reader(edited(READER, "data + 3", "data + 4"))), replace(fix, read_file=None)
    )

    assert isinstance(outcome, Declined)
    news, fitting, failing = outcome.report.head_start
    assert (news.state, fitting.state, failing.state) == ("left_out", "fits", "does_not_fit")
    assert failing.path == "src/reader.c" and "read differently" in failing.reason
    assert "memcpy(q->name, data + 4, length)" in failing.nearest_code
    assert READER.splitlines()[failing.nearest_line - 1] == failing.nearest_code.splitlines()[0]
