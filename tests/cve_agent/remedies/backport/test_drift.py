"""Drift that says nothing of the flaw: imports, lists, and neighbours that a change does not depend on."""

import shutil
from dataclasses import replace

import pytest

from cve_agent.remedies.backport.outcome import AlreadyPresent
from tests.support.packages import (
    COPY,
    FIXED_SOURCE,
    READER,
    SOURCE,
    edited,
    make_fix,
    make_patch,
    outcome_of,
    rpmbuild_tree,
    tree_of,
    with_reader,
)

STORE = """\
package store

import (
	"errors"
	"os"
	"path"

	"example.org/pool"
	"example.org/trace"
)

type Store struct {
	Client *pool.Client
}

func (s *Store) Open(name string) error {
	if name == "" {
		return errors.New("empty")
	}
	s.Client.Touch(name)
	_, err := os.Open(name)
	return err
}
"""
TOUCH = "\ts.Client.Touch(name)\n"
MODULE = {"go.mod": "module example.org/quill\n"}


def go(text):
    return MODULE | {"store/store.go": text}


def using(line, text=STORE):
    return edited(text, TOUCH, line + TOUCH)


def test_an_import_that_only_upstream_had_is_added(backported):
    line = "\tname = path.Base(name)\n"

    files, notes = backported(go(edited(STORE, '\t"path"\n', "")), make_fix(go(STORE), go(using(line))))

    assert files == go(using(line)) and 'the import `"path"` is added' in notes


def test_a_dependency_is_imported_only_if_the_release_has_it(backported, refusal):
    line, release = "\ttrace.Mark(name)\n", go(edited(STORE, '\t"example.org/trace"\n', ""))
    fix = make_fix(go(STORE), go(using(line)))
    user = {"main.go": 'package main\n\nimport (\n\t"example.org/trace"\n)\n'}

    assert backported(release | user, fix)[0] == go(using(line)) | user
    assert "would use `trace`" in refusal(release, fix)


@pytest.mark.parametrize(("module", "is_added"), [("re", True), ("yaml", False)])
def test_python_gains_only_standard_modules(package, module, is_added):
    old = f"import os\nimport {module}\n\n\ndef load(name):\n    return os.stat(name.strip())\n"
    fix = make_fix({"quill.py": old}, {"quill.py": edited(old, "name.strip()", f"{module}.escape(name)")})

    outcome = outcome_of(package({"quill.py": edited(old, f"import {module}\n", "")}), fix)

    assert type(outcome).__name__ == ("Change" if is_added else "Declined")


def test_an_import_is_placed_whatever_the_order_of_the_others(backported):
    def fixed(text):
        return using("\tname = strings.ToLower(name)\n", edited(text, '"path"\n', '"path"\n\t"strings"\n'))

    release = edited(STORE, '\t"errors"\n\t"os"\n\t"path"\n', '\t"path"\n\n\t"io"\n\t"os"\n')
    release = edited(release, '/trace"\n', '/trace"\n\t"errors"\n')

    assert backported(go(release), make_fix(go(STORE), go(fixed(STORE))))[0] == go(fixed(release))


def test_an_import_that_the_release_has_is_not_half_a_fix(backported):
    release = edited(STORE, '"path"\n', '"path"\n\t"strings"\n')
    fixed = go(using("\tname = strings.ToLower(name)\n", release))

    files, notes = backported(go(release), make_fix(go(STORE), fixed))

    assert files == fixed and "imports that this release has" in notes


def test_an_import_from_a_patch_that_changed_the_same_function_may_be_half_a_fix(refusal):
    importing = edited(STORE, '"path"\n', '"path"\n\t"strings"\n')
    own = make_patch(go(STORE), go(edited(importing, 'name == ""', 'strings.ContainsAny(name, "AB")')))
    fix = make_fix(go(STORE), go(using("\tname = strings.ToLower(name)\n", importing)))

    assert "added its import" in refusal(go(STORE), fix, patches={"case.patch": own})


def test_a_module_is_not_imported_in_place_of_a_variable(refusal):
    old = "import os\nimport time\n\n\ndef touch(name, time):\n    name = name.strip()\n    os.utime(name)\n"
    fix = make_fix({"quill.py": old}, {"quill.py": edited(old, "utime(name)", "utime(name, time)")})
    release = edited(edited(old, "import time\n", ""), "name, time", "name")

    assert "would use `time`" in refusal({"quill.py": release}, fix)


def test_a_field_of_a_dependencys_type_has_members_that_the_project_never_used(backported, refusal):
    line = "\ts.Client.Expire(name)\n"
    own = edited(STORE, "*pool.Client", "*client")

    assert backported(go(STORE), make_fix(go(STORE), go(using(line))))[0] == go(using(line))
    assert "would use `Expire`" in refusal(go(own), make_fix(go(own), go(using(line, own))))


def test_a_function_may_be_declared_in_an_included_fragment(backported):
    reader = edited(READER, '"quill.h"\n', '"quill.h"\n#include "limits.pro"\n')
    others = {
        "src/limits.pro": "size_t clamp_length(size_t length);\n",
        "src/limits.c": "size_t clamp_length(size_t length)\n{\n    return length & 31;\n}\n",
    }
    fixed = with_reader(edited(reader, COPY, "    length = clamp_length(length);\n" + COPY)) | others

    assert backported(with_reader(reader) | others, make_fix(with_reader(reader) | others, fixed))[0] == fixed


RUBY = """\
module Quill
  def self.read(io)
    io.binmode
    io.rewind
    size = io.getbyte
    name = io.read(size)
    name.strip!
    name.freeze
  end
end
"""
SIZE = "    size = io.getbyte\n"


def ruby(text, *, fixed=False):
    return {"lib/quill.rb": text.replace(SIZE, SIZE + "    raise Error if size > 32\n" * fixed)}


@pytest.fixture(scope="module")
def ruby_fix():
    return make_fix(ruby(RUBY), ruby(RUBY, fixed=True))


def test_a_script_takes_an_edit_between_its_nearest_neighbours(backported, package, ruby_fix):
    release = edited(RUBY, "    io.rewind\n", "")

    assert backported(ruby(release), ruby_fix)[0] == ruby(release, fixed=True)
    assert isinstance(outcome_of(package(ruby(release, fixed=True)), ruby_fix), AlreadyPresent)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("self.read(io)", "self.peek(io)"),
        ("    io.binmode\n", "  end\n  if false\n"),
        ("io.read(size)", "io.read(size * 2)"),
        ("    name.freeze\n", f"{SIZE}    name = io.read(size)\n"),
    ],
    ids=["another method", "another condition", "another neighbour", "twice"],
)
def test_a_script_that_differs_at_the_edit_is_neither_patched_nor_cleared(refusal, ruby_fix, old, new):
    release = edited(edited(RUBY, "    io.rewind\n", ""), old, new)

    assert "does not fit" in refusal(ruby(release), ruby_fix)
    assert "does not fit" in refusal(ruby(release, fixed=True), ruby_fix)


def test_without_upstreams_file_only_a_lists_entry_is_placed(backported, refusal, ruby_fix):
    plugins = "cache\nhosts\nlimit\nlog\nquota\ntls\nwhoami\n"
    fix = make_fix({"plugins.cfg": plugins.replace("log\n", "")}, {"plugins.cfg": plugins})
    release = plugins.replace("hosts\n", "")

    files = backported({"plugins.cfg": release.replace("log\n", "")}, replace(fix, read_file=None))[0]

    assert files == {"plugins.cfg": release}
    assert "does not fit" in refusal(
        ruby(edited(RUBY, "    io.rewind\n", "")), replace(ruby_fix, read_file=None)
    )


def test_added_lines_that_end_like_their_context_are_found_present(package):
    def check(condition):
        return f"    if ({condition}) {{\n        q->count = 0;\n        return -1;\n    }}\n\n"

    before = edited(READER, COPY, check("!size") + COPY)
    after = with_reader(edited(before, COPY, check("length > 31") + COPY))

    assert isinstance(outcome_of(package(after), make_fix(with_reader(before), after)), AlreadyPresent)


def test_a_line_that_upstream_repeats_is_not_found_present(package):
    step = "    q->count += 1;\n"
    before = with_reader(edited(READER, step, step * 8))
    fix = make_fix(before, with_reader(edited(READER, step, step * 9)))

    assert not isinstance(outcome_of(package(before), fix), AlreadyPresent)


CALL = "    char *stop = 0;\n    stop = strchr(data, 0);\n"
USE = "    q->flags = stop[1];\n"


@pytest.mark.parametrize(
    ("call", "condition", "fits"),
    [
        (CALL, "!stop", True),
        (CALL, "stop > data + 9", False),
        (CALL.replace("data, 0", "q->name, 0"), "!stop", False),
    ],
    ids=["a test for failure", "a bound", "another call"],
)
def test_a_test_for_failure_follows_its_call_whatever_comes_next(package, call, condition, fits):
    def reader(*lines):
        return with_reader(edited(READER, COPY, "".join(lines) + COPY))

    check = f"    if ({condition})\n        return -1;\n"
    fix = make_fix(reader(CALL, USE), reader(CALL, check, USE))

    outcome = outcome_of(package(reader(call, "    log_event(q, stop);\n    q->version = *stop;\n")), fix)

    assert type(outcome).__name__ == ("Change" if fits else "Declined")


def test_a_list_of_patch_numbers_is_left_as_it_is(backported, package):
    def numbered(files, *numbers):
        entries = "".join(f"/**/\n    {number},\n" for number in numbers)
        return files | {"src/version.c": f"static int included_patches[] =\n{{\n{entries}    0\n}};\n"}

    fixed = with_reader(edited(READER, "data[2]", "data[2] & 31"))
    fix = make_fix(numbered(SOURCE, 71, 70), numbered(fixed, 72, 71, 70))

    files, notes = backported(numbered(SOURCE, 9, 8), fix)

    assert files == numbered(fixed, 9, 8) and "patch numbers" in notes
    assert isinstance(outcome_of(package(numbered(fixed, 9, 8)), fix), AlreadyPresent)


def test_dropping_disabled_code_need_not_fit(backported):
    disabled = edited(READER, COPY, "#if 0\n    dump(q);\n#endif\n" + COPY)
    fixed = with_reader(edited(READER, "data[0]", "data[0] & 15"))

    files, notes = backported(SOURCE, make_fix(with_reader(disabled), fixed))

    assert files == fixed and "`#if 0`" in notes


def test_a_prototype_and_an_include_need_none_of_their_nearest_neighbours(backported):
    def header(includes, prototypes):
        return SOURCE | {"src/names.h": f"#pragma once\n{includes}\nint name_count(void);\n{prototypes}"}

    includes = "#ifndef _WIN32\n#include <unistd.h>\n#endif\n"
    later = "".join(f"int option_{number}(void);\n" for number in range(4))
    added = "void name_dump(FILE *out);\n"
    fix = make_fix(header(includes, later), header(includes + "#include <stdio.h>\n", later + added))

    files, _ = backported(header("\nint name_first(void);", "int name_last(void);\n"), fix)

    assert files == header("#include <stdio.h>\n\nint name_first(void);", added + "int name_last(void);\n")


def test_a_fix_is_present_although_its_comment_is_worded_otherwise(package):
    def fixed(opening):
        comment = f"    /* {opening}\n       so it is cut. */\n"
        return edited(READER, "    q->length = length;\n", f"{comment}    q->length = length & 31;\n")

    fix = make_fix(SOURCE, with_reader(fixed("A name may be long,")))

    assert isinstance(outcome_of(package(with_reader(fixed("Names can be long,"))), fix), AlreadyPresent)


@pytest.mark.skipif(not shutil.which("rpmbuild"), reason="needs rpm")
def test_a_list_of_files_is_removed_as_the_shell_would(package):
    files = SOURCE | {"old/a.c": "int a;\n", "old/b.h": "int b;\n", "old/kept.c": "int kept;\n"}
    prep = "%setup -q\ncd old\nrm -f $(cat %{SOURCE1})"
    checkout = package(files, preamble="Source1: unwanted", prep=prep)
    (checkout.directory / "unwanted").write_text("a.c\n*.h\n")

    assert {f"quill-1.0/{path}" for path in tree_of(checkout)} == set(rpmbuild_tree(checkout.directory))
    assert "old/b.h" not in tree_of(checkout)


def test_autoreconf_puts_only_what_it_generates_in_doubt(package, fix):
    script = {"configure": "#!/bin/sh\numask 000\nmkdir build\n"}
    mended = {"configure": "#!/bin/sh\numask 077\nmkdir build\n"}
    checkout = package(FIXED_SOURCE | mended, prep="%setup -q\nautoreconf -fi")

    assert isinstance(outcome_of(checkout, fix), AlreadyPresent)
    assert "autoreconf" in outcome_of(checkout, make_fix(script, mended)).summary
