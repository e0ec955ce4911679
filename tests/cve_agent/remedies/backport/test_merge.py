"""The merge by tokens, and the checks that it must not put above other code."""

from dataclasses import replace

import pytest

from cve_agent.remedies.backport.outcome import AlreadyPresent
from tests.support.packages import edited, make_fix, make_patch, outcome_of

GROW = """\
#include <stdint.h>
#include <stdlib.h>

typedef size_t count_t;
int report(void *owner, int code);

int grow(void *owner, void *user, char **rows, size_t used, int extra)
{
    int tries = 0;
    if (!rows)
        return report(owner, 1);
    tries++;
    count_t wanted = used + extra * 2;
    *rows = realloc(*rows, wanted);
    if (!*rows)
        return report(owner, 2);
    return tries;
}
"""
OVERFLOW = "    if (used > SIZE_MAX / 2)\n        return -1;\n"


def fix_of(old, new, before=GROW):
    return make_fix({"a.c": before}, {"a.c": edited(before, old, new)})


@pytest.mark.parametrize(
    ("old", "new", "drift", "result"),
    [
        (
            "extra * 2",
            "abs(extra) * 2",
            ("count_t wanted", "size_t wanted"),
            "size_t wanted = used + abs(extra) * 2;",
        ),
        (
            "extra * 2",
            "extra * 4",
            ("wanted = used + ", "wanted =\n        used +\n        (int)"),
            "(int)extra * 4;",
        ),
        (
            "    if (!*rows)\n        return report(owner, 2);\n",
            "    if (!*rows && wanted) {\n        tries = 0;\n        return report(owner, 2);\n    }\n",
            ("report(owner, 2)", "report(user, 2)"),
            "        tries = 0;\n        return report(user, 2);\n    }\n",
        ),
    ],
    ids=["another type", "another layout", "another argument"],
)
def test_a_change_on_the_same_line_is_no_conflict(backported, package, old, new, drift, result):
    shipped, fix = {"a.c": edited(GROW, *drift)}, fix_of(old, new)

    files, differences = backported(shipped, fix)

    assert result in files["a.c"] and drift[1] in files["a.c"] and differences
    second_run = outcome_of(package(shipped, patches={"own.patch": make_patch(shipped, files)}), fix)
    assert isinstance(second_run, AlreadyPresent) and second_run.report.carried_by == ["own.patch"]


def test_the_releases_words_replace_upstreams_in_every_added_line(backported):
    moved = "    if (!rows || extra)\n        return 0;\n"
    fixed = edited(GROW, "    if (!rows)\n        return report(owner, 1);\n", moved)
    fixed = edited(
        fixed, "    return tries;", "    if (extra)\n        return report(owner, 1);\n    return tries;"
    )
    shipped = GROW.replace("report(owner, ", "report(user, ")

    files, differences = backported({"a.c": shipped}, make_fix({"a.c": GROW}, {"a.c": fixed}))

    assert files["a.c"] == fixed.replace("report(owner, ", "report(user, ")
    assert "`return report(owner, 1);` is written `return report(user, 1);` here" in differences


def test_a_check_is_not_put_above_a_use_of_another_variable(refusal):
    fix = fix_of("    *rows = realloc", "    if (wanted > 64)\n        return -1;\n    *rows = realloc")

    assert "guards" in refusal({"a.c": edited(GROW, "*rows, wanted)", "*rows, used)")}, fix)


def test_a_token_that_both_have_replaced_is_a_conflict(refusal):
    shipped = edited(GROW, "= realloc(", "= checked_realloc(")

    assert "read differently" in refusal({"a.c": shipped}, fix_of("= realloc(", "= reallocf("))


def test_what_a_patch_has_added_to_a_line_is_not_merged_away(refusal):
    patches = {"abs.patch": make_patch({"a.c": GROW}, {"a.c": edited(GROW, "extra * 2", "abs(extra) * 2")})}

    assert "has added `abs`" in refusal(
        {"a.c": GROW}, fix_of("used + extra * 2", "used + 64"), patches=patches
    )


def test_a_condition_that_only_the_release_has_is_not_merged_away(refusal):
    shipped = edited(GROW, "if (!*rows)", "if (!*rows || tries)")

    assert "read differently" in refusal({"a.c": shipped}, fix_of("if (!*rows)\n", "if (*rows == NULL)\n"))


def test_a_line_that_is_nearly_the_fixs_is_not_the_fix(package):
    fix = fix_of("extra * 2", "(extra > 0 ? extra : 0) * 2")
    shipped = {"a.c": edited(GROW, "extra * 2", "(extra != 0 ? extra : 0) * 2")}

    assert not isinstance(outcome_of(package(shipped), fix), AlreadyPresent)


@pytest.mark.parametrize("has_file", [True, False])
@pytest.mark.parametrize("check", ["", OVERFLOW], ids=["absent", "present"])
def test_a_check_does_not_count_above_a_narrower_computation(refusal, check, has_file):
    fix = fix_of("    count_t wanted", OVERFLOW + "    count_t wanted")
    shipped = edited(GROW, "    count_t wanted = used +", check + "    int wanted = (int)used +")

    reason = refusal({"a.c": shipped}, fix if has_file else replace(fix, read_file=None))

    assert "guards `count_t wanted=used+extra*2;`" in reason


def test_the_guarded_code_may_lie_beyond_the_hunk(refusal):
    fix = fix_of("    int tries = 0;\n", "    int tries = 0;\n" + OVERFLOW)

    assert "guards" in refusal({"a.c": edited(GROW, "count_t wanted = used", "int wanted = (int)used")}, fix)
    assert "has it as int" in refusal({"a.c": edited(GROW, "size_t used", "int used")}, fix)


def test_code_that_upstream_split_off_is_found_in_its_earlier_function(backported):
    fix = fix_of("    tries++;\n", "    tries += 2;\n")
    shipped = GROW.replace("int grow(", "int store(").replace("    if (!rows)\n", "    if (!rows || !used)\n")

    files, differences = backported({"a.c": shipped}, fix)

    assert files["a.c"] == edited(shipped, "tries++", "tries += 2") and "has no grow" in differences


def test_a_member_needs_no_neighbour(backported):
    upstream = "struct page {\n    int rows;\n    int wide, tall;\n    int deep;\n};\n"
    fix = fix_of("    int deep;\n", "    int limit;\n    int deep;\n", upstream)

    files, _ = backported({"a.c": "struct page {\n    long size;\n};\n"}, fix)

    assert files["a.c"] == "struct page {\n    long size;\n    int limit;\n};\n"


def test_a_docstring_that_does_not_fit_is_left_out(backported):
    code = 'def load(path):\n    """Read it.\n\n%s    """\n    return open(%s)\n'
    fix = make_fix({"a.py": code % ("    Old.\n", "path")}, {"a.py": code % ("    New.\n", "path.strip()")})

    assert backported({"a.py": code % ("", "path")}, fix)[0] == {"a.py": code % ("", "path.strip()")}


def test_a_language_with_no_grammar_gets_exact_matches_only(backported, refusal):
    code = "def take(n)\n  prepare\n  count = n\n  finish\nend\n"
    fix = make_fix({"a.rb": code}, {"a.rb": edited(code, "= n", "= n.abs")})

    assert "n.abs" in backported({"a.rb": "\n" + code}, fix)[0]["a.rb"]
    assert "as it is" in refusal({"a.rb": edited(code, "prepare", "prepare()")}, fix)
