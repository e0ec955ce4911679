"""Runs upstream's regression test before the fix, with the maintainer's patch, and with ours.

    python -m benchmarks.backport_regressions CORPUS --work DIR [--clones DIR] [--only REGEX] [--command CMD]

The test comes from the upstream commits, and is the same in all three trees, whatever a patch did with it.
A case counts only if the test builds and fails before the fix, and passes with the maintainer's patch. It
must then pass with ours. C is built with AddressSanitizer. corpus_builds.py lists the packages to install.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.corpus_cases import Case, CaseError, argument_parser, cases, prep, run
from benchmarks.corpus_tests import TESTS, Test

SANITIZE = ("-fsanitize=address", "-ffunction-sections", "-fdata-sections")
# Some flaws are endless loops. A limit on CPU time ends them, and does not depend on the machine's load.
LIMITS = "ulimit -t 30 -c 0"
MAX_WALL_SECONDS = 900


def lay_test(case: Case, test: Test, tree: Path) -> None:
    """Patches the test's files as upstream did, and puts the lines that upstream adds under `added/`."""
    for path in test.patched:
        (tree / path).unlink(missing_ok=True)
        if (case.before / path).exists():
            shutil.copy(case.before / path, tree / path)
    for fix in case.fixes:
        for diff in re.split(rb"(?m)^(?=diff --git )", fix.read_bytes())[1:]:
            path = diff.split(b"\n")[0].rpartition(b" b/")[2].decode()
            added = tree / "added" / path
            added.parent.mkdir(parents=True, exist_ok=True)
            with added.open("ab") as stream:
                for line, no_newline in re.findall(rb"(?m)^\+(.*)\n(\\)?", diff.partition(b"\n@@")[2]):
                    stream.write(line if no_newline else line + b"\n")
            if path in test.patched:
                patch = ["patch", "-p1", "--force", "--fuzz=3"]
                if subprocess.run(patch, input=diff, cwd=tree, capture_output=True).returncode:
                    raise CaseError(f"upstream's change to {path} does not apply")


def build(case: Case, test: Test, tree: Path) -> str:
    """Makes `./program`. Returns the errors, if any."""
    assert case.build
    env = os.environ | {"CCACHE_DIR": str(case.work / "ccache"), "LC_ALL": "C"}
    sources = [
        str(path.relative_to(tree)) for glob in test.sources.split() for path in sorted(tree.glob(glob))
    ]
    objects = []
    for source in sources:
        if test.without and re.search(test.without, source):
            continue
        flags = [*shlex.split(test.flags), *case.build.flags_for(source, case.configured)]
        objects.append(f"{source}.o")
        done = run(
            "ccache", "gcc", "-w", *SANITIZE, *flags, "-c", source, "-o", objects[-1], cwd=tree, env=env
        )
        if done.returncode:
            return done.stderr
    link = ["gcc", *SANITIZE, "-Wl,--gc-sections", *objects, *test.libraries.split(), "-o", "program"]
    done = run(*link, cwd=tree)
    return done.stderr if done.returncode else ""


def attempt(case: Case, test: Test, package: Path) -> tuple[str, str]:
    """The outcome in this package's source, and the output that explains it."""
    with tempfile.TemporaryDirectory(dir=case.scratch) as scratch:
        tree = prep(package, Path(scratch, "tree"))
        lay_test(case, test, tree)
        if (done := run("bash", "-ec", test.setup, cwd=tree)).returncode:
            raise CaseError(f"the test's setup failed: {done.stderr}")
        if test.sources and (errors := build(case, test, tree)):
            return "does not build", errors[:2000]
        env = {"PATH": "/usr/bin:/bin", "HOME": scratch, "TMPDIR": scratch, "ASAN_OPTIONS": "detect_leaks=0"}
        script = f"{LIMITS}; exec 2>&1; {test.script}"
        done = run(
            "timeout", str(MAX_WALL_SECONDS), "bash", "-eo", "pipefail", "-c", script, cwd=tree, env=env
        )
        return "fails" if done.returncode else "passes", done.stdout[
            -20_000:
        ] + f"exit status {done.returncode}"


def gist(output: str) -> str:
    """The line that best says why a test failed."""
    for pattern in (
        "SUMMARY: ",
        "error: |undefined reference",
        r"(?i)assert|expected|fail|killed",
        "exit status",
    ):
        if line := next((line for line in output.splitlines() if re.search(pattern, line)), None):
            return line.strip()[:160]
    return output[:160]


def judge(case: Case, test: Test) -> tuple[str, str]:
    def outcome(version: object, package: Path) -> list[str]:
        key = (version, test, case.build, Path(__file__).read_text())
        return list(case.cached(key, lambda: attempt(case, test, package)))

    before, flaw = outcome("before", case.folder / "before")
    if before != "fails":
        return "not usable", f"before the fix it {before}: {gist(flaw)}"
    maintainers, output = outcome("maintainers", case.folder / "after")
    if maintainers != "passes":
        return "not usable", f"with the maintainer's patch it {maintainers}: {gist(output)}"
    if not case.prepared:
        return "not prepared", ""
    ours, output = outcome(case.our_changes, case.prepared)
    if ours != "passes":
        return "FAILED", f"with our patch it {ours}: {gist(output)}"
    return "mended", f"before: {gist(flaw)}"


def check(case: Case) -> tuple[str, str]:
    try:
        with case:
            return judge(case, TESTS[case.name])
    except CaseError as error:
        return "FAILED", str(error)


def main() -> int:
    options = argument_parser(__doc__).parse_args()
    chosen, counts = [case for case in cases(options) if case.name in TESTS], Counter[str]()
    with ThreadPoolExecutor(options.jobs) as pool:
        for case, (verdict, detail) in zip(chosen, pool.map(check, chosen), strict=True):
            counts[verdict] += 1
            print(f"{verdict}: {case.name} {detail}", flush=True)
    print(", ".join(f"{counts[key]} {key}" for key in ("mended", "not prepared", "not usable", "FAILED")))
    return int(counts["FAILED"] > 0 or not counts["mended"])


if __name__ == "__main__":
    sys.exit(main())
