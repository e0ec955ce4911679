"""A fix counts only in the code that is built, in every copy of it."""

from dataclasses import replace

import pytest

from cve_agent.remedies.backport.outcome import AlreadyPresent, Change, Declined
from tests.support.packages import (
    CHECK,
    COPY,
    FIXED_READER,
    FIXED_SOURCE,
    MAKEFILE,
    READER,
    SOURCE,
    edited,
    make_fix,
    make_patch,
    outcome_of,
    with_reader,
)

FIRST, LAST = "    read_header(q, data);\n", '    log_event(q, "done");\n'
START = "    size_t length = data[2];\n"
OWN = READER[READER.index("int read_name") :]
FIXED_OWN = edited(OWN, COPY, CHECK + COPY)
TOP = READER.removesuffix(OWN)


@pytest.fixture(params=["with upstream's file", "hunks alone"])
def either(request):
    return lambda fix: fix if request.param != "hunks alone" else replace(fix, read_file=None)


def around(text, opening, closing):
    """Wider than the hunk, so that the hunk still matches exactly."""
    return edited(edited(text, FIRST, f"{opening}\n{FIRST}"), LAST, f"{closing}\n{LAST}")


@pytest.mark.parametrize("reader", [READER, FIXED_READER], ids=["absent", "present"])
@pytest.mark.parametrize("condition", ["#if 0", "#ifdef _WIN32", "#ifdef QUILL_NEVER_SET", "if (0) {"])
def test_dead_code_is_neither_fixed_nor_a_place_for_the_fix(refusal, fix, either, reader, condition):
    dead = around(reader, condition, "#endif" if condition.startswith("#") else "}")

    assert "its place is under" in refusal(with_reader(dead), either(fix))


@pytest.mark.parametrize("reader", [READER, FIXED_READER], ids=["absent", "present"])
def test_code_in_a_comment_is_no_code(refusal, fix, either, reader):
    assert "inside a comment" in refusal(with_reader(around(reader, "/*", "*/")), either(fix))


@pytest.mark.parametrize(
    ("path", "top", "check", "opening", "closing"),
    [
        ("a.py", "def take(n):\n", "    if n > 16: return\n", "    '''", "    '''"),
        ("a.js", "function take(n) {\n", "    if (n > 16) return;\n", "if (global.strict) {", "}"),
        ("a.go", "package a\n\nfunc take(n int) {\n", "    if n > 16 { return }\n", "if strict {", "}"),
        ("a.rs", "fn take(n: u8) {\n", "    if n > 16 { return; }\n", "if cfg!(test) {", "}"),
        ("A.java", "class A {\nvoid take(int n) {\n", "    if (n > 16) return;\n", "if (false) {", "}"),
        ("a.rb", "def take(n)\n", "    return if n > 16\n", "=begin", "=end"),
        ("a.sh", "take() {\n", "    [ $n -gt 16 ] && return\n", "  if false; then", "  fi"),
    ],
)
def test_a_patch_that_switches_the_fix_off_is_seen_in_any_language(
    refusal, either, path, top, check, opening, closing
):
    steps = ["".join(f"    step({each});\n" for each in numbers) for numbers in ("123", "456")]

    def source(check, opening="", closing=""):
        return {
            path: f"{top}{opening}\n{steps[0]}{check}{steps[1]}{closing}\n    copy(n);\n"
            + "}\n" * top.count("{")
        }

    patches = {"off.patch": make_patch(source(check), source(check, opening, closing))}

    assert "lines are there, but" in refusal(
        source(check), either(make_fix(source(""), source(check))), patches=patches
    )


def guarded_by(check, opening="", closing="", indent=""):
    """The check has three lines on either side, so that its hunk shows nothing of what is around them."""
    steps = [f"step({each});" for each in range(6)]
    inner = [*steps[:3], *check, *steps[3:]]
    lines = ["begin();", opening, *(indent + each for each in inner), closing, "q->count = user->id;"]
    body = "".join(f"{'' if each[0] == '#' else '    '}{each}\n" for each in lines if each)
    top = "void begin(), step(), forget(), allowed();\nvoid take(struct quill *q, struct user *user)\n"
    return {"take.c": f"{top}{{\n{body}}}\n", "config.h.in": "#undef STRICT\n"}


NO_BOUNDS = [["if (!user)", "    return;"], ["if (!allowed())", "    return;"]]


@pytest.mark.parametrize("check", NO_BOUNDS)
@pytest.mark.parametrize("is_there", [False, True])
@pytest.mark.parametrize(
    "condition", [("if (q->flags) {", "}", "    "), ("if (q->flags) {", "}"), ("#ifdef STRICT", "#endif")]
)
def test_a_check_under_a_condition_of_the_releases_own_goes_to_a_person(
    refusal, either, check, is_there, condition
):
    fix = either(make_fix(guarded_by([]), guarded_by(check)))

    assert "`q->count=user->id;` is not" in refusal(guarded_by(check * is_there, *condition), fix)


@pytest.mark.parametrize(
    ("opening", "closing", "cause"),
    [("forget(user);", "", "runs before the check"), ("goto last;", "\nlast:\nforget(user);", "jumps past")],
)
def test_a_check_that_is_no_bound_must_come_first_too(refusal, either, opening, closing, cause):
    check = ["if (!user)", "    return;", "forget(user);"]
    fix = either(make_fix(guarded_by(check[2:]), guarded_by(check)))

    assert cause in refusal(guarded_by(check, opening, closing), fix)


def test_a_call_under_a_condition_of_the_releases_own_goes_to_a_person(refusal, either):
    fix = either(make_fix(guarded_by([]), guarded_by(["forget(user);"])))

    assert "is under `if(q->flags)`" in refusal(
        guarded_by(["forget(user);"], "if (q->flags) {", "}", "    "), fix
    )


def test_a_check_under_upstreams_own_condition_is_present(package, either):
    check, condition = ["if (!user)", "    return;", "forget(user);"], ("if (q->flags) {", "}", "    ")
    fix = either(make_fix(guarded_by(check[2:], *condition), guarded_by(check, *condition)))

    assert isinstance(outcome_of(package(guarded_by(check, *condition)), fix), AlreadyPresent)


@pytest.mark.parametrize(("flags", "kind"), [("-DNO_LIMIT", Declined), ("-O2", AlreadyPresent)])
def test_a_fix_that_the_spec_opts_out_of_is_not_present(package, flags, kind):
    optional = with_reader(edited(READER, COPY, f"#ifndef NO_LIMIT\n{CHECK}#endif\n{COPY}"))
    built = package(optional, prep=f"%autosetup -p1\n%conf\n./configure CFLAGS={flags}")

    assert isinstance(outcome_of(built, make_fix(SOURCE, optional)), kind)


def test_a_condition_that_the_build_can_set_is_no_dead_code(package, fix, either):
    files = with_reader(around(FIXED_READER, "#ifdef USE_NAMES", "#endif"))

    outcome = outcome_of(package(files | {"config.h.in": "#undef USE_NAMES\n"}), either(fix))

    assert isinstance(outcome, AlreadyPresent), outcome.summary


def test_a_fix_for_another_system_is_present_where_upstream_has_it(package, either):
    before, after = (with_reader(f"{TOP}#ifdef _WIN32\n{own}#endif\n") for own in (OWN, FIXED_OWN))

    assert isinstance(outcome_of(package(after), either(make_fix(before, after))), AlreadyPresent)


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        (around(FIXED_READER, "    if (q->flags & 64) {", "    }"), "under `if(q->flags&64)`"),
        (around(FIXED_READER, "#ifndef NDEBUG", "#endif"), "under `!defined(NDEBUG)`"),
        (edited(FIXED_READER, CHECK, "    if (size)\n" + CHECK), "under `if(size)`"),
        (edited(FIXED_READER, START, START + COPY), "runs before the check"),
        (
            edited(FIXED_READER, START, START + "    if (q->flags)\n        return old(q, length);\n"),
            "before the check",
        ),
        (
            edited(FIXED_READER, "int read_name", "#undef NAME_SIZE\n#define NAME_SIZE 999\nint read_name"),
            "anew",
        ),
        (
            FIXED_READER + OWN.replace("read_name", "read_quickly").replace("+= 1", "+= 2"),
            "more than one place|adds `read_quickly`",
        ),
    ],
    ids=["if", "ifndef", "one line", "copy first", "other path", "limit", "unfixed twin"],
)
def test_a_later_patch_that_defeats_the_fix_voids_it(package, fix, either, changed, cause):
    patches = {"bounds.patch": fix.patch, "later.patch": make_patch(FIXED_SOURCE, with_reader(changed))}

    outcome = outcome_of(package(patches=patches), either(fix))

    assert isinstance(outcome, Declined) and any(each in outcome.summary for each in cause.split("|"))
    assert outcome.unfixed


def test_a_later_patch_that_adds_another_check_leaves_the_fix_standing(package, fix, either):
    changed = with_reader(edited(FIXED_READER, START, START + "    if (size < 3)\n        return -1;\n"))
    patches = {"bounds.patch": fix.patch, "later.patch": make_patch(FIXED_SOURCE, changed)}

    assert isinstance(outcome_of(package(patches=patches), either(fix)), AlreadyPresent)


@pytest.mark.parametrize("own", [OWN, FIXED_OWN], ids=["absent", "present"])
def test_a_twin_in_another_branch_goes_to_a_person(refusal, fix, either, own):
    twin = OWN.replace("q->length = length", "q->length = length + 0").replace("q->count += 1", "q->count++")
    reader = f"{TOP}#ifdef HAVE_FAST\n{own}#else\n{twin}#endif\n"

    assert "`read_name` is defined again" in refusal(with_reader(reader), either(fix))


def test_a_stub_in_another_branch_is_no_twin(backported, fix, either):
    stub = "int read_name(struct quill *q, const char *data, size_t size)\n{\n    return -1;\n}\n"
    before, after = (f"{TOP}#ifndef NO_NAMES\n{own}#else\n{stub}#endif\n" for own in (OWN, FIXED_OWN))

    assert backported(with_reader(before), either(fix))[0] == with_reader(after)


def siblings(template, first, second):
    body = "{0}a = next(s);\n{0}b = next(s);\n{0}%s;\n%s{0}copy(s, n);\n{0}done(s);\n{0}end(s);\n".format(
        " " * 8
    )
    return template % (body % first, body % second)


@pytest.mark.parametrize(
    ("path", "template"),
    [
        ("a.c", "void f(char *s, int n)\n{\n    switch (n) {\n    case 1:\n%s    case 2:\n%s    }\n}\n"),
        ("a.cc", "void Tcp::f(char *s, int n)\n{\n%s}\n\nvoid Udp::f(char *s, int n)\n{\n%s}\n"),
        ("a.cc", "void f(char *s, int n)\n{\n%s}\n\nvoid f(char *s, long n)\n{\n%s}\n"),
        ("A.java", "class A {\n    void tcp(int n) {\n%s    }\n    void udp(int n) {\n%s    }\n}\n"),
        ("a.ts", "class A {\n    tcp(n: number) {\n%s    }\n    udp(n: number) {\n%s    }\n}\n"),
        ("a.go", "package a\n\nfunc (t *Tcp) f(n int) {\n%s}\n\nfunc (u *Udp) f(n int) {\n%s}\n"),
        ("a.rs", "impl Tcp {\n    fn f(n: u8) {\n%s    }\n}\nimpl Udp {\n    fn f(n: u8) {\n%s    }\n}\n"),
    ],
    ids=["case", "method", "overload", "java", "typescript", "go", "rust"],
)
@pytest.mark.parametrize("has_check", [True, False], ids=["with the check", "without it"])
def test_a_sibling_is_not_taken_for_upstreams_place(package, either, path, template, has_check):
    check = "        if (n > 16) { return; }\n"
    sibling = ("skip(s, 1)", check * has_check)
    before, after = ({path: siblings(template, sibling, ("skip(s, 1)", each))} for each in ("", check))
    shipped = siblings(template, sibling, ("skip(s, 1, 0)", ""))

    outcome = outcome_of(package({path: shipped}), either(make_fix(before, after)))

    assert not isinstance(outcome, AlreadyPresent)
    if isinstance(outcome, Change):
        assert f" {' ' * 8}skip(s, 1, 0);\n+{check}" in outcome.file_actions[0].data.decode()


def test_a_bundled_copy_gets_the_fix_too(backported, fix, either):
    copy = {"plugins/q/names.c": READER, "plugins/q/quill.h": SOURCE["src/quill.h"]}

    files, differences = backported(SOURCE | copy, either(fix))

    assert files == FIXED_SOURCE | copy | {"plugins/q/names.c": FIXED_READER}
    assert differences == "the change to src/reader.c is also made in its copy plugins/q/names.c"


@pytest.mark.parametrize("reader", [READER, FIXED_READER], ids=["absent", "present"])
@pytest.mark.parametrize(
    "copy",
    [
        READER.replace("memcpy(q->name, data + 3, length)", "strcpy(q->name, data + 3)"),
        READER.replace("read_", "q_"),
    ],
    ids=["older", "renamed"],
)
def test_a_copy_that_cannot_take_the_fix_goes_to_a_person(refusal, fix, either, reader, copy):
    assert "compat/all.c has the" in refusal(with_reader(reader) | {"compat/all.c": copy}, either(fix))


SIBLING = {"src/writer.c": READER.replace("read_", "q_")}


def test_a_like_function_beside_the_fixed_file_is_named_but_holds_up_only_a_clear(package, refusal, fix):
    alone = replace(fix, read_file=None)

    outcome = outcome_of(package(SOURCE | SIBLING), alone)

    assert isinstance(outcome, Change) and "src/writer.c" in outcome.report.caveats[0]
    assert "src/writer.c has the code" in refusal(FIXED_SOURCE | SIBLING, alone)


def test_a_like_function_that_upstream_may_not_have_seen_goes_to_a_person(refusal, fix):
    alone, reason = replace(fix, read_file=None), "src/writer.c has the same code under another name"
    drifted = with_reader(edited(READER, COPY, COPY.replace(", ", ",")))
    downstream = {"writer.patch": make_patch(SOURCE, SIBLING)}

    assert reason in refusal(SOURCE | SIBLING, fix)
    assert reason in refusal(drifted | SIBLING, alone)
    assert reason in refusal(SOURCE, alone, patches=downstream)


def test_a_copy_is_found_in_a_language_with_no_grammar(refusal):
    code = "def take(text, count)\n  text = text.strip\n%s  text[0, count]\nend\n"
    before, after = {"lib/take.rb": code % ""}, {"lib/take.rb": code % "  return if count < 0\n"}

    assert "vendor/all.rb" in refusal(
        after | {"vendor/all.rb": "require 'set'\n" + code % ""}, make_fix(before, after)
    )


def test_a_copy_that_has_the_fix_or_is_only_a_test_does_not_count(package, fix):
    others = {"compat/reader.c": FIXED_READER, "tests/reader.c": READER}

    assert isinstance(outcome_of(package(FIXED_SOURCE | MAKEFILE | others), fix), AlreadyPresent)


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("EXTRA_DIST = contrib/old.c", AlreadyPresent),
        ("quill_SOURCES += contrib/old.c", Declined),
        ("", Declined),
    ],
)
def test_a_copy_counts_unless_the_build_lists_it_for_another_purpose(package, fix, line, kind):
    others = {"contrib/old.c": READER, "Makefile.am": f"{MAKEFILE['Makefile.am']}{line}\n"}

    assert isinstance(outcome_of(package(FIXED_SOURCE | others), fix), kind)


def test_a_tree_that_is_copied_after_the_patches_has_the_fix(package, fix):
    outcome = outcome_of(package(prep="%autosetup -p1\ncp -a . ../second"), fix)

    assert isinstance(outcome, Change) and not outcome.report.differences


def test_a_tree_that_is_copied_out_of_reach_goes_to_a_person(refusal, fix):
    prep = "%setup -q\ncp -a . ../second\n%patch -P 1 -p1"
    patches = {"notes.patch": make_patch(SOURCE, {"NOTES": "x\n"})}

    assert "../second/src/reader.c has the same code" in refusal(SOURCE, fix, patches=patches, prep=prep)


@pytest.mark.parametrize("files", [SOURCE, FIXED_SOURCE], ids=["absent", "present"])
def test_a_file_that_the_build_section_rewrites_goes_to_a_person(refusal, fix, files):
    assert "line 15" in refusal(files, fix, prep="%autosetup\n%conf\nsed -i /NAME_SIZE/,+1d src/reader.c")


def test_a_generated_file_that_ships_must_have_the_fix_too(refusal, package):
    files = {"src/names.y": "%%\nname: WORD { keep($1); }\n", "src/names.c": "/* Made by GNU Bison. */\n"}
    fix = make_fix(files, {"src/names.y": "%%\nname: WORD { keep_short($1); }\nkeep_short: ;\n"})

    fixed = {"src/names.y": fix.read_file("src/names.y")}
    generated = {"src/names.c": files["src/names.c"] + "{ keep_short(yyvsp[0]); }\n"}
    assert "ships src/names.c" in refusal(files, fix)
    assert "ships src/names.c" in refusal(files | fixed, fix)
    assert isinstance(outcome_of(package(fixed | generated), fix), AlreadyPresent)


def test_a_file_is_shipped_unless_the_build_shows_otherwise(package):
    test = {"tests/names.c": "int a;\n"}
    fix = make_fix(SOURCE | test, FIXED_SOURCE | {"tests/names.c": "int b;\n"})
    shipped = {"Makefile.am": MAKEFILE["Makefile.am"] + "quill_SOURCES += tests/names.c\n"}

    unknown, installed, unused = (
        outcome_of(package(FIXED_SOURCE | test | build), fix) for build in ({}, shipped, MAKEFILE)
    )

    assert [type(each) for each in (unknown, installed, unused)] == [Declined, Declined, AlreadyPresent]


def test_a_makefiles_hunk_for_tests_is_left_out_with_them(backported):
    def makefile(tests):
        return {"Makefile.am": f"{MAKEFILE['Makefile.am']}check_PROGRAMS = all\nall_SOURCES = \\\n{tests}"}

    before, after = makefile("\ttests/newer.c\n"), makefile("\ttests/names.c \\\n\ttests/newer.c\n")
    fix = make_fix(SOURCE | before, FIXED_SOURCE | after | {"tests/names.c": "int a;\n"})
    shipped = makefile("\ttests/older.c\n") | {"tests/older.c": "int b;\n"}

    files, differences = backported(SOURCE | shipped, fix)

    assert files == FIXED_SOURCE | shipped and "Makefile.am, tests/names.c" in differences
