"""A fix that applies is still declined if it needs a name that the release lacks."""

import pytest

from cve_agent.remedies.backport.outcome import Change, Declined
from tests.support.packages import COPY, HEADER, READER, SOURCE, edited, make_fix, outcome_of

BIT = "#define BIT(name) int name:1\n"
OTHER = {"src/other.c": "static int hidden_limit(void)\n{\n    int budget = 1;\n    return budget;\n}\n"}
# By language: the path, a file with @ where a line is added, a line that is fine, and one that is not.
FILES = {
    "cpp": (
        "q.cc",
        "class QUILL_API Page {\n  int size(int n) {\n@    return n;\n  }\n  int rows;\n};\n",
        "  n = std::min(n, rows);\n",
        "  n = std::min(n, missing);\n",
    ),
    "python": (
        "quill/io.py",
        "import os\nLIMIT = 9\n\n\ndef load(path):\n@    return path\n",
        "    path = os.path.basename(path)[:LIMIT]\n",
        "    path = missing(path)\n",
    ),
    "python attribute": (
        "quill/io.py",
        "class A:\n    limit = 1\n\n    def load(self, n):\n@        return n\n",
        "        n = min(n, self.limit)\n",
        "        n = min(n, self.missing)\n",
    ),
    "go": (
        "q.go",
        'package q\n\nimport "strings"\n\nconst limit = 9\n\nfunc Load(s string) string {\n@\treturn s\n}\n',
        "\ts = strings.Repeat(s, limit)\n",
        "\ts = strings.Repeat(s, missing)\n",
    ),
    "rust": (
        "src/lib.rs",
        "const LIMIT: usize = 9;\n\nfn load(n: usize) -> usize {\n@    n\n}\n",
        "    let n = n.min(LIMIT);\n",
        "    let n = missing(n);\n",
    ),
    "rust macro": (
        "src/lib.rs",
        "macro_rules! load {\n    ($n:expr) => {\n@        $n\n    };\n}\n",
        "        let most = 9;\n        assert!($n < most);\n",
        "        assert!($n < missing);\n",
    ),
    "java": (
        "src/Page.java",
        "class Page {\n    int limit;\n\n    int load(int n) {\n@        return n;\n    }\n}\n",
        "        n = Math.min(n, limit);\n",
        "        n = Math.min(n, missing);\n",
    ),
    "javascript": (
        "index.js",
        "const limit = 9;\n\nfunction load(n) {\n@  return n;\n}\n",
        "  n = Math.min(n, limit);\n",
        "  n = missing(n);\n",
    ),
    "typescript": (
        "index.ts",
        "type Size = number;\n\nexport function load<T>(n: Size, all: T[]) {\n@  return n;\n}\n",
        "  const most: Readonly<Size> = Math.min(n, all.length), first: T = all[0];\n",
        "  const most: missing = n;\n",
    ),
    "tsx": (
        "index.tsx",
        "import { Row } from 'rows';\n\nexport function load(n: number) {\n@  return n;\n}\n",
        "  if (n) return <div title='a'><Row size={n} /></div>;\n",
        "  if (n) return <div>{missing}</div>;\n",
    ),
    "shell": (
        "run.sh",
        "#!/bin/sh\nlimit=9\ncount=$1\n@echo $count\n",
        "count=$limit\n",
        "count=$missing\n",
    ),
}


@pytest.fixture
def adding(package):
    """The outcome of a fix that adds lines before the copy in read_name, and changes other files."""

    def run(lines, changes=None):
        after = {"src/reader.c": edited(READER, COPY, f"    {lines}\n{COPY}")} | (changes or {})
        return outcome_of(package(SOURCE | OTHER), make_fix(SOURCE | OTHER, after))

    return run


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("clamp_length(&length);", "`clamp_length`, which this release lacks"),
        ("length %= MAX_NAME;", "`MAX_NAME`, which this release lacks"),
        ("length %= q->capacity;", "`capacity`, a field"),
        ("length %= q->limit;", "`limit`, a field that `struct quill` lacks"),
        ("length %= budget;", "`budget`, which is not declared in that function"),
        ("length %= hidden_limit();", "`hidden_limit`, which only src/other.c declares"),
        ("name_size_t most = 1;", "`name_size_t`"),
        ("goto fail;", "`fail`, a label"),
        ('log_event(q, "long", length);', "`log_event` with 3 arguments, but it takes 2"),
        ('#include "limits_of_quill.h"', "`limits_of_quill.h`"),
        ("#ifdef HAVE_BOUNDS\n    length = 0;\n#endif", "`HAVE_BOUNDS`"),
        ("#ifdef _WIN32\n    length = 0;\n#else\n    clamp_length(&length);\n#endif", "`clamp_length`"),
        ("#if defined(_WIN32) || NAME_SIZE\n    clamp_length(&length);\n#endif", "`clamp_length`"),
    ],
)
def test_c_code_that_needs_a_missing_name_is_declined(adding, line, named):
    outcome = adding(line)

    assert isinstance(outcome, Declined) and named in outcome.summary


@pytest.mark.parametrize(
    ("line", "changes"),
    [
        ("length = strnlen(data, size) % SIZE_MAX;", None),
        ("size_t most = NAME_SIZE; length %= most;", None),
        ('log_event(q, "clamp_length(x)"); /* not MAX_NAME */', None),
        ("length %= MAX_NAME;", {"src/quill.h": "#define MAX_NAME 9\n" + HEADER}),
        ("length %= q->capacity;", {"src/quill.h": edited(HEADER, "flags,", "flags, capacity,")}),
        ("#ifdef _WIN32\n    length = GetNameLimit();\n#endif", None),
        ("q->cut = 1;", {"src/quill.h": BIT + edited(HEADER, "    size_t", "    BIT(cut);\n    size_t")}),
        ("#ifndef MAX_NAME\n#define MAX_NAME 9\n#endif\n    length %= MAX_NAME;", None),
    ],
)
def test_c_names_from_the_library_the_tree_or_the_fix_pass(adding, line, changes):
    outcome = adding(line, changes)

    assert isinstance(outcome, Change), outcome.summary


def test_a_function_that_the_fix_probes_for_passes_with_a_caveat(adding):
    line = "#ifdef HAVE_SYSLIMIT\n    length %= syslimit();\n#endif"

    outcome = adding(line, {"configure.ac": "AC_CHECK_FUNCS([syslimit])\n"})

    assert isinstance(outcome, Change) and any("autoreconf" in line for line in outcome.report.caveats)


def test_a_name_that_an_earlier_commit_of_the_fix_brings_passes(package):
    first = SOURCE | {"src/quill.h": "#define MAX_NAME 9\n" + HEADER}
    second = {"src/reader.c": edited(READER, COPY, "    length %= MAX_NAME;\n" + COPY)}

    assert isinstance(outcome_of(package(), make_fix(SOURCE, first), make_fix(first, second)), Change)


def test_removing_what_this_release_still_uses_is_declined(refusal):
    fix = make_fix(SOURCE, {"src/quill.h": edited(HEADER, "#define NAME_SIZE 32\n", "#define BYTES 32\n")})

    assert "removes `NAME_SIZE`" in refusal(SOURCE, fix)


def test_code_that_is_nested_without_end_is_declined(refusal):
    fix = make_fix({"q.py": "a = 1\n"}, {"q.py": "a = 1\nb = " + "a + " * 2000 + "a\n"})

    assert "nested too deeply" in refusal({"q.py": "a = 1\n"}, fix)


def test_a_function_is_not_defined_twice(refusal):
    helper = "\nint fits(size_t length)\n{\n    return length < NAME_SIZE;\n}\n"
    fix = make_fix(SOURCE, {"src/reader.c": READER + helper})
    own = edited(READER, '"quill.h"\n', '"quill.h"\n' + helper.replace("NAME_SIZE", "32"))

    assert "define `fits` a second time" in refusal(SOURCE | {"src/reader.c": own}, fix)


@pytest.mark.parametrize("language", FILES)
def test_each_language_is_guarded(package, language):
    path, text, fine, lacking = FILES[language]
    before = {path: text.replace("@", "")}
    checkout = package(before)

    passed = outcome_of(checkout, make_fix(before, {path: text.replace("@", fine)}))
    declined = outcome_of(checkout, make_fix(before, {path: text.replace("@", lacking)}))

    assert isinstance(passed, Change), passed.summary
    assert isinstance(declined, Declined) and "`missing`" in declined.summary
    assert bool(passed.report.caveats) == (language == "shell")


@pytest.mark.parametrize(
    ("path", "text", "line", "named"),
    [
        ("q.py", "import os.path\n\n\ndef load(s):\n@    return s\n", "    s = path.basename(s)\n", "`path`"),
        ("q.py", "def a():\n    import re\n\n\ndef load(s):\n@    return s\n", "    re.compile(s)\n", "`re`"),
        (
            "q.go",
            'package q\n\nimport "path/filepath"\n\nfunc F(s string) {\n@\tfilepath.Dir(s)\n}\n',
            "\ts = path.Clean(s)\n",
            "`path`",
        ),
        ("q.go", "package q\n\nimport (\n@)\n", '\t"strings"\n', "`strings` and not use it"),
        (
            "Page.java",
            "class Page extends Base {\n    void load(String s) {\n@    }\n}\n",
            "        Objects.requireNonNull(s);\n",
            "`Objects`",
        ),
        ("q.js", "class A extends Error {\n  load(s) {\n@  }\n}\n", "    path.resolve(s);\n", "`path`"),
        ("q.ts", "@export const n = 1;\n", "import { cap } from './other';\n", "`cap`"),
        ("q.ts", "@export const n = 1;\n", "import cap from './cap';\n", "`./cap`"),
    ],
)
def test_an_import_that_is_missing_or_wrong_is_declined(refusal, path, text, line, named):
    others = {
        "other.ts": "import path from 'path';\nfunction cap() {}\nexport const m = path.sep;\n",
        "Base.java": "import java.util.Objects;\nclass Base {\n    int n = Objects.hash();\n}\n",
    }
    before = others | {path: text.replace("@", "")}

    assert named in refusal(before, make_fix(before, {path: text.replace("@", line)}))
