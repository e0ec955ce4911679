"""Compiles what each prepared backport changes, with gcc as the judge.

    python -m benchmarks.backport_compiles CORPUS --work DIR [--clones DIR] [--only REGEX] [--command CMD]

The files are those that we or the maintainer changed, and a few that include them. One fails if the
maintainer's version compiles and ours does not, or has a warning from STRICT that theirs lacks. Nothing is
linked. A verdict is kept until the prepared source changes. corpus_builds.py lists the packages to install.
"""

import difflib
import os
import re
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.corpus_cases import Case, CaseError, argument_parser, cases, run

UNITS = (".c", ".cc", ".cpp")
HEADERS = (".h", ".hh", ".hpp")
MAX_INCLUDERS = 4
STRICT = ("implicit-function-declaration", "implicit-int", "int-conversion", "incompatible-pointer-types")
STRICT_WARNING = re.compile(rf"warning: (.*(?:\[-W(?:{'|'.join(STRICT)})\]|used but never defined))")
LINE_MARKER = re.compile(r'# (\d+) "(.*)"')


def gcc(case: Case, unit: str) -> list[str]:
    assert case.build
    compiler = ["gcc", *(f"-W{name}" for name in STRICT)] if unit.endswith(".c") else ["g++"]
    return [*compiler, *case.build.flags_for(unit, case.configured), unit]


def diagnose(case: Case, tree: Path, unit: str) -> tuple[list[str], set[str]]:
    """The errors, and the strict warnings."""
    done = run(*gcc(case, unit), "-S", "-o", "-", cwd=tree)
    errors = re.findall(r".*error: .*", done.stderr) or [f"gcc exited with {done.returncode}"]
    return errors if done.returncode else [], set(STRICT_WARNING.findall(done.stderr))


def lines_of(path: Path) -> list[str]:
    return path.read_bytes().decode("latin-1").split("\n") if path.exists() else []


def added_lines(old: Path, new: Path) -> dict[int, str]:
    """By line number. Directives are left out, since the preprocessor consumes them."""
    lines = lines_of(new)
    edits = difflib.SequenceMatcher(None, lines_of(old), lines).get_opcodes()
    return {
        index + 1: lines[index]
        for kind, _, _, start, end in edits
        for index in range(start, end)
        if kind != "equal" and re.match(r"\s*[^\s#]", lines[index]) and not lines[index - 1].endswith("\\")
    }


def live_lines(case: Case, tree: Path, unit: str) -> set[tuple[str, int]]:
    """The lines of the tree that no conditional removes, in the unit and all that it includes."""
    output = run(*gcc(case, unit), "-E", "-fdirectives-only", cwd=tree).stdout
    live, path, number = set(), "", 0
    for line in output.split("\n"):
        if marker := LINE_MARKER.match(line):
            path, number = os.path.normpath(marker[2]), int(marker[1])
            continue
        if line.strip():
            live.add((path, number))
        number += 1
    return live


def includers(sources: dict[str, str], path: str, added: dict[int, str]) -> list[str]:
    """A few units that include the file, those first that use the rarest names of its new lines."""
    directive = re.compile(rf'#\s*include\s*["<](?:.*/)?{re.escape(Path(path).name)}[">]')
    wanted = set(re.findall(r"\w+", " ".join(added.values())))
    names = {
        unit: wanted.intersection(re.findall(r"\w+", text))
        for unit, text in sources.items()
        if directive.search(text)
    }
    uses = Counter(name for found in names.values() for name in found)
    return sorted(names, key=lambda unit: -sum(1 / uses[name] for name in sorted(names[unit])))[
        :MAX_INCLUDERS
    ]


def judge_unit(case: Case, ours: Path, unit: str) -> tuple[str, str]:
    errors, warnings = diagnose(case, ours, unit)
    if not errors and not warnings:
        return "compiles", ""
    their_errors, their_warnings = diagnose(case, case.maintainers, unit)
    problems = errors or sorted(warnings - their_warnings)
    if not problems:
        return "compiles", ""
    return "unchecked" if their_errors else "FAILED", problems[0]


def judge(case: Case, ours: Path, changed: list[str]) -> list[tuple[str, str, str]]:
    """Rows of what was counted, in which file, and any detail."""
    sources = {
        str(path.relative_to(ours)): path.read_text("latin-1")
        for path in sorted(ours.rglob("*"))
        if path.suffix in UNITS and path.is_file()
    }
    added = {path: added_lines(case.before / path, ours / path) for path in changed}
    # A file that only the maintainer changed may be a caller that we left behind.
    direct = sources.keys() & {*changed, *case.maintainers_changes}
    reached = {path: includers(sources, path, added[path]) for path in changed}
    verdicts = {unit: judge_unit(case, ours, unit) for unit in sorted(direct.union(*reached.values()))}
    rows = [
        (verdict if verdict == "FAILED" or unit in added else f"neighbour {verdict}", unit, detail)
        for unit, (verdict, detail) in verdicts.items()
    ]
    checked = [unit for unit, (verdict, _) in verdicts.items() if verdict != "unchecked"]
    live = set().union(*(live_lines(case, ours, unit) for unit in checked))
    seen = {path for path, _ in live}
    for path, lines in added.items():
        if path.endswith(HEADERS):
            rows.append(("header included" if path in seen else "header unchecked", path, ""))
        if lines and path in seen:
            dead = sum((path, number) not in live for number in lines)
            share = "all" if not dead else "none" if dead == len(lines) else "some"
            rows.append(
                (f"added lines: {share} live", path, f"{dead} of {len(lines)} compiled out" * bool(dead))
            )
    return rows


def check(case: Case) -> list[tuple[str, str, str]]:
    try:
        with case:
            if not case.prepared:
                return [("case not prepared", "", "")]
            changes = case.our_changes
            changed = [path for path in changes if changes[path] and path.endswith(UNITS + HEADERS)]
            if not changed:
                return [("case without C", "", "")]
            if not case.build:
                raise CaseError("corpus_builds.py has no recipe for this package")
            key = (changes, case.build, Path(__file__).read_text())
            return [("case checked", "", ""), *case.cached(key, lambda: judge(case, case.ours, changed))]
    except CaseError as error:
        return [("FAILED", "", str(error))]


def main() -> int:
    options = argument_parser(__doc__).parse_args()
    chosen, counts = cases(options), Counter[str]()
    with ThreadPoolExecutor(options.jobs) as pool:
        for case, rows in zip(chosen, pool.map(check, chosen), strict=True):
            for kind, path, detail in rows:
                counts[kind] += 1
                if kind == "header unchecked" or (detail and kind != "neighbour unchecked"):
                    print(f"{kind}: {case.name} {path} {detail}", flush=True)
    failed = counts.pop("FAILED", 0)
    for kind, count in sorted(counts.items()):
        print(f"{count:5} {kind}")
    print(f"{failed:5} FAILED")
    if not counts["compiles"]:
        sys.exit("no changed file was compiled")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
