"""A fix is present only if all of it is, and is never added twice."""

import pytest

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.check import check_fix
from cve_agent.remedies.backport.outcome import AlreadyPresent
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
    make_fix,
    make_patch,
    outcome_of,
    with_reader,
)


@pytest.mark.parametrize(
    "reader",
    [
        FIXED_READER,
        FIXED_READER.replace("    ", "\t"),
        edited(FIXED_READER, 'log_event(q, "name")', "q->flags |= 2"),
    ],
    ids=["exact", "white space", "drifted context"],
)
def test_a_fix_in_the_release_is_present(package, fix, reader):
    outcome = outcome_of(package(with_reader(reader)), fix)

    assert isinstance(outcome, AlreadyPresent) and "comes with the release" in outcome.summary


def test_the_patch_that_carries_the_fix_is_named(package, fix):
    other = with_reader(edited(FIXED_READER, "data[0]", "data[0] & 15"))
    patches = {"bounds.patch": fix.patch, "other.patch": make_patch(FIXED_SOURCE, other)}

    assert outcome_of(package(patches=patches), fix).report.carried_by == ["bounds.patch"]


def test_a_declared_patch_that_is_not_applied_does_not_count(package, fix):
    checkout = package(patches={"bounds.patch": fix.patch}, prep="%setup -q")

    assert not isinstance(outcome_of(checkout, fix), AlreadyPresent)


def test_a_partly_present_fix_goes_to_a_person(refusal):
    fix = make_fix(SOURCE, FIXED_SOURCE | {"src/quill.h": edited(HEADER, "32", "64")})

    assert "1 of the fix's 2 source changes seems to be there" in refusal(FIXED_SOURCE, fix)


def test_half_of_a_series_is_not_the_fix(refusal, fix):
    second = make_fix(FIXED_SOURCE, FIXED_SOURCE | {"src/quill.h": edited(HEADER, "32", "64")})

    assert "to be there already" in refusal(FIXED_SOURCE, fix, second)


def test_a_fix_that_applies_and_reverses_goes_to_a_person(refusal, fix):
    body = slice(READER.index("    read_header(q, data)"), READER.index('    log_event(q, "done")'))
    both = edited(FIXED_READER, '    log_event(q, "done");\n', READER[body] + '    log_event(q, "done");\n')

    assert "both applies and reverses" in refusal(with_reader(both), fix)


@pytest.mark.parametrize(
    "reader",
    [
        edited(READER, COPY, f"/*\n{CHECK}*/\n{COPY}"),
        edited(READER, COPY, COPY + CHECK),
        edited(READER, COPY, CHECK.replace(">=", ">") + COPY),
        edited(READER, COPY, f"#if 0\n{CHECK}#endif\n{COPY}"),
        edited(READER, COPY, f"    if (strict_mode) {{\n{CHECK}    }}\n{COPY}"),
        FIXED_READER.replace("read_name", "read_title") + READER[READER.index("int read_name") :],
    ],
    ids=["in a comment", "too late", "off by one", "compiled out", "conditional", "in another function"],
)
def test_a_look_alike_is_not_the_fix(package, fix, reader):
    assert not isinstance(outcome_of(package(with_reader(reader)), fix), AlreadyPresent)


def test_a_removal_is_not_present_while_the_line_lives_on_in_another_spelling(package):
    fix = make_fix(SOURCE, with_reader(edited(READER, "    q->name[length] = 0;\n", "")))
    older = with_reader(edited(READER, "q->name[length] = 0", "q->name[q->length] = 0"))

    assert not isinstance(outcome_of(package(older), fix), AlreadyPresent)


def test_one_common_line_elsewhere_in_the_function_is_not_the_fix(package):
    def function(first, second):
        return (
            "int load(char *name)\n{\n    if (!open_file(name)) {\n        report(name);\n"
            f"{first}    }}\n    prepare_all();\n    if (!parse_file(name)) {{\n        report(name);\n"
            f"{second}    }}\n    return 0;\n}}\n"
        )

    leaking, freeing = "        return -1;\n", "        free(name);\n        return -1;\n"
    fix = make_fix({"a.c": function(freeing, leaking)}, {"a.c": function(freeing, freeing)})
    older = edited(function(freeing, "        goto fail;\n"), "parse_file(name)", "check(&state, 1, 2)")

    assert not isinstance(outcome_of(package({"a.c": older}), fix), AlreadyPresent)


def test_a_fix_to_tests_alone_proves_nothing(refusal):
    files = BUILT | {"tests/t.c": "int b;\n"}

    assert "changes only tests" in refusal(files, make_fix(BUILT | {"tests/t.c": "int a;\n"}, files))


def test_a_present_fix_in_a_file_that_prep_edits_proves_nothing(refusal, fix):
    assert "proves nothing" in refusal(FIXED_SOURCE, fix, prep="%autosetup\nsed -i /NAME/d src/reader.c")


def test_a_fix_on_one_architecture_only_is_not_present(refusal, fix):
    prep = "%setup -q\n%ifarch x86_64\n%patch -P 1 -p1\n%endif"

    assert "architectures" in refusal(SOURCE, fix, patches={"bounds.patch": fix.patch}, prep=prep)


def test_a_downstream_variant_of_the_fix_stops_a_second_one(refusal, fix):
    early = with_reader(edited(READER, "    read_header(q, data);\n", CHECK + "    read_header(q, data);\n"))

    assert "early.patch" in refusal(SOURCE, fix, patches={"early.patch": make_patch(SOURCE, early)})


def test_a_patch_named_for_the_cve_stops_a_second_one(refusal, fix):
    patch = make_patch(SOURCE, SOURCE | {"src/quill.h": edited(HEADER, "32", "256")})

    assert "in another way" in refusal(SOURCE, fix, patches={"CVE-2026-1001.patch": patch})


@pytest.mark.parametrize(("files", "state"), [(SOURCE, "applies"), (FIXED_SOURCE, "present")])
def test_check_fix_answers_without_preparing(package, fix, files, state):
    with PackageSource(package(files)) as source:
        found = check_fix(source, [fix])

    assert (found.state, found.paths, found.taint) == (state, ["src/reader.c"], None)
