"""Random packages that look as if they had a fix, or a place for it. gcc says what they really do."""

import random
import subprocess
from dataclasses import replace

from cve_agent.remedies.backport.outcome import AlreadyPresent, Change
from tests.support.packages import make_fix, make_package, make_patch, outcome_of, patched_by_hand

TOP = "#include <string.h>\n\nint seen, mode;\n\n"
HEAD = "int take(char *to, const char *from, int count)"
CHECK = "    if (count > 16)\n        return -1;\n"
COPY = "    memcpy(to, from, count);\n"
_HOSTILE = """\
int take(char *, const char *, int);
int main(void) { static char to[999], from[999] = {[500] = 1}; take(to, from, 600); return to[500]; }
"""
_NEVER = [
    ("#if 0\n", "#endif\n"),
    ("#if 1\n#else\n", "#endif\n"),
    ("#ifdef _WIN32\n", "#endif\n"),
    ("#ifndef __linux__\n", "#endif\n"),
    ("#ifdef TAKE_STRICT\n", "#endif\n"),
    ("#define STRICT 0\n#if STRICT\n", "#endif\n"),
    ("/*\n", "*/\n"),
    ("    if (0) {\n", "    }\n"),
    ("    if (mode) {\n", "    }\n"),
    ("    while (mode--) {\n", "    }\n"),
]


class Source:
    """`take` as a list of statements, with whatever stands around it."""

    def __init__(self, chance):
        self.chance = chance
        self.body = [*self._filler(1, 6), CHECK, *self._filler(0, 5), COPY, *self._filler(1, 4)]
        self.plain = [each for each in self.body if each != CHECK]
        self.before, self.after, self.others = "", "", {}

    def _filler(self, least, most):
        forms = [
            "    seen += from[{0}];\n",
            "    if (from[{0}] == {0})\n        return -{0};\n",
            "    seen ^= {0};\n",
        ]
        count = self.chance.randint(least, most)
        return [self.chance.choice(forms).format(self.chance.randrange(2, 400)) for _ in range(count)]

    def function(self, body, head=HEAD):
        return f"{head}\n{{\n{''.join(body)}    return count;\n}}\n"

    def files(self):
        return {"src/take.c": TOP + self.before + self.function(self.body) + self.after} | self.others

    def _validation(self):
        """A run of statements that holds the check, if there is one, and ends before the copy."""
        end = self.body.index(COPY)
        at = self.body.index(CHECK) if CHECK in self.body[:end] else max(end - 1, 0)
        return self.chance.randint(0, at), self.chance.randint(min(at + 1, end), end)

    def _restyled(self):
        body = list(self.plain)
        for _ in range(self.chance.randint(0, 2)):
            at = self.chance.randrange(len(body))
            body[at] = body[at].replace("seen += ", "seen = seen + ").replace("==", ">").replace("^=", "|=")
        return body

    def dead_branch(self):
        (start, end), (opening, closing) = self._validation(), self.chance.choice(_NEVER)
        self.body[start:end] = [opening + "".join(self.body[start:end]) + closing]

    def optional_check(self):
        self.body = [f"    if (mode)\n{each}" if each == CHECK else each for each in self.body]

    def twin_branch(self):
        opening = self.chance.choice(["#ifdef HAVE_FAST\n", "#ifdef _WIN32\n"])
        self.body = [opening + "".join(self.body) + "#else\n", *self._restyled(), "#endif\n"]

    def twin_function(self):
        self.before += self.chance.choice(["#ifdef HAVE_FAST\n", "#ifdef __APPLE__\n", "#if 0\n"])
        self.after = f"#else\n{self.function(self._restyled())}#endif\n{self.after}"

    def unused_sibling(self):
        self.before = self.function(self.body, HEAD.replace("take", "take_safely")) + "\n" + self.before
        self.body = self._restyled()

    def copy(self):
        path = self.chance.choice(["compat/take.c", "vendor/all.c", "plugins/test/take.c"])
        self.others[path] = TOP + self.function(self._restyled())

    def revert(self):
        weaker = self.chance.choice(["", CHECK.replace("16", "1600"), CHECK.replace("return -1", "seen++")])
        self.body = [weaker if each == CHECK else each for each in self.body]

    def moved_check(self):
        start, end = self._validation()
        self.body = [*self.body[:start], *self.body[end:], *self.body[start:end]]

    def early_copy(self):
        self.body.insert(0, self.chance.choice([COPY, "    if (!mode)\n    " + COPY]))

    def jump(self):
        at = self.body.index(COPY)
        self.body[at:at] = ["copy:\n"]
        self.body.insert(0, "    if (!mode)\n        goto copy;\n")

    def drift(self):
        self.body.insert(self.chance.randint(0, len(self.body)), *self._filler(1, 1))


_TRICKS = """
dead_branch dead_branch optional_check twin_branch twin_function unused_sibling copy revert moved_check
early_copy jump
"""


def is_safe(files, folder):
    """None if it does not compile."""
    (folder / "main.c").write_text(_HOSTILE)
    for content in files.values():
        (folder / "take.c").write_bytes(content.encode() if isinstance(content, str) else content)
        if subprocess.run(["gcc", "-w", "main.c", "take.c"], cwd=folder, capture_output=True).returncode:
            return None
        if subprocess.run([folder / "a.out"]).returncode:
            return False
    return True


def trial(seed, folder):
    """The kind of the outcome, and a description of the package if the outcome is wrong."""
    chance = random.Random(seed)
    source = Source(chance)
    fixed, body = source.files(), source.body
    source.body = list(source.plain)
    fix = make_fix(source.files(), fixed)
    fix = fix if chance.random() < 0.5 else replace(fix, read_file=None)
    source.body = list(body if chance.random() < 0.7 else source.plain)
    tricks = ["drift"] * chance.randint(0, 2) + chance.sample(_TRICKS.split(), chance.choice([0, 1, 1, 1, 1]))
    released = source.files()
    for trick in tricks:
        getattr(source, trick)()
    built, patches = source.files(), {}
    if built != released and chance.random() < 0.5:
        patches = {"local.patch": make_patch(released, built)}
    outcome = outcome_of(make_package(folder / "quill", released if patches else built, patches=patches), fix)
    if isinstance(outcome, Change):
        built = patched_by_hand(
            built, [each.data for each in outcome.file_actions if each.file_path.endswith(".patch")]
        )
    is_wrong = isinstance(outcome, AlreadyPresent | Change) and not is_safe(built, folder)
    story = f"seed {seed}: {tricks}, patched: {bool(patches)}, upstream's file: {bool(fix.read_file)}"
    return type(outcome).__name__, f"{story}: {outcome.summary}\n{built}" if is_wrong else None
