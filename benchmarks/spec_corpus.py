"""Measures the spec evaluator on real specs: how many it supports, agreement with rpmspec, and the edit.

    python -m benchmarks.spec_corpus specs.tsv CHECKOUTS [--others N] [--rpmspec PROGRAM]

CHECKOUTS holds one directory for each commit that the list names. rpmspec is given only specs without
shell, Lua or included files, so no code of theirs runs.
"""

import argparse
import csv
import difflib
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.edit import add_patches
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.plan import Build, Spec
from cve_agent.package.spec.profiles import provided_macros
from cve_agent.package.spec.settings import BuildSettings

FOREIGN_CODE = re.compile(rb"%\(|%\{?[!?]*(?:lua|load|include)")
PROFILE_MACRO = re.compile(
    r"dist|fedora|fc44|hummingbird|rhel|centos|el10|azl3?|\w+_arches|python3_pkgversion"
)
PREP = re.compile(r"(?ms)^%prep\b.*?(?=^END-OF-PREP|^%(?:conf|build|install|check|files|changelog)\b|\Z)")
NEW_PATCH = "99999-added.patch"
INTENDED_LINE = re.compile(
    rf"\+(?:(?:Patch|Source)\d*:\s*)?{NEW_PATCH}|\+%patch (?:-P ?)?\d+ -p1|\+patch -p1 --fuzz=0 < \S+"
    r"|[-+]\s*(?:(?i:Release\s*:)|%(?:global|define)\s.*(?:dist|autorelease)|%(?:forge)?auto(?:setup|patch)).*"
)


def profile_defines(spec: Spec, architecture: str, sources: str) -> list[str]:
    provided = provided_macros(spec.settings, architecture)
    defines = [f"{name} {macro.body}" for name, macro in provided.items() if PROFILE_MACRO.fullmatch(name)]
    defines += [f"_sourcedir {sources}", "autorelease(e:s:pb:n) 1", "autochangelog %{nil}"]
    return [f"--define={each}" for each in defines]


def rpm_reading(
    program: str, spec: Spec, architecture: str
) -> tuple[list[str], list[tuple[str, str]]] | None:
    """The declared patches, and each one applied with its -p level. None if rpmspec cannot parse the spec."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "probe.spec")
        # rpmspec 4.18 does not print the heading that ends %prep.
        path.write_bytes(re.sub(rb"(?m)^%build\b", b"END-OF-PREP\n%build", spec.content))
        command = [
            program,
            "--target",
            architecture,
            *profile_defines(spec, architecture, scratch),
            str(path),
        ]
        query = _run([*command, "-q", "--srpm", "--qf", "[%{PATCH}\n]"])
        declared = query.stdout.splitlines()[::-1]
        for name in declared:
            Path(scratch, name).write_text("long enough to be taken for text\n")
        parsed = _run([*command, "--parse"])
    if query.returncode or parsed.returncode:
        return None
    prep = PREP.search(parsed.stdout)
    script = re.sub(r"\|\s*\n", "| ", prep[0] if prep else "")
    applied = []
    for line in re.findall(r"(?m)^(?![ \t]*#).*(?:\bpatch|git apply|git am) .*$", script):
        found = re.search(r" -\w*p ?(\d+)", line)
        level = found[1] if found else "1" if "git a" in line else "None"
        files = dict.fromkeys(re.findall(rf"{scratch}/([^\s']+)", line))
        applied += [(file, level) for file in files if file in declared]
    return declared, applied


def _run(command: list[str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60, check=False)


def compare(program: str, spec: Spec, build: Build) -> dict[str, bool]:
    varies = re.search(rb"%(?:el)?ifn?arch|_arch|_cpu|_isa_bits", spec.content)
    readings = [rpm_reading(program, spec, each) for each in build.architectures[: None if varies else 1]]
    declared = [patch.file for patch in build.patches]
    stack = [(step.file, str(step.strip)) for step in build.stack if step.file in declared]
    parsed = [reading for reading in readings if reading]
    # rpmspec does not have the distributions' macros, so it cannot see what they apply.
    comparable = not re.search(rb"(?im)^%(?:forgeautosetup|goprep)|^BuildSystem", spec.content)
    results = {"patch list": all(reading[0] == declared for reading in parsed)} if parsed else {}
    if parsed and comparable:
        results["applied stack"] = all(reading[1] == stack for reading in parsed)
    return results


def check_edit(spec: Spec) -> tuple[str, Spec | None]:
    try:
        edited = add_patches(spec, [NEW_PATCH], base_release=None).spec
    except Unsupported as error:
        return f"{'release not editable' if 'Release' in str(error) else 'edit refused'}: {error}", None
    before, after = (each.content.decode(errors="replace").split("\n") for each in (spec, edited))
    changes = [line for line in list(difflib.unified_diff(before, after, n=0))[2:] if line[0] in "+-"]
    stacks = [
        {name: [step.file for step in build.stack] for build in each.builds for name in build.architectures}
        for each in (spec, evaluate(edited.content, spec.directory, spec.settings))
    ]
    grown = stacks[1] == {name: [*stack, NEW_PATCH] for name, stack in stacks[0].items()}
    return (
        "edit right" if grown and all(map(INTENDED_LINE.fullmatch, changes)) else f"edit WRONG: {changes}"
    ), edited


def outcomes(path: Path, program: str, seconds: list[float]) -> list[str]:
    # One corpus has all its specs in one directory and none of their other files.
    alone = path.parent.name == "specs"
    profile = "azure-linux" if "SPECS" in str(path) else "hummingbird"
    settings = BuildSettings(profile=profile, release_bump="micro")
    start = time.process_time()
    try:
        spec = evaluate(path.read_bytes(), None if alone else path.parent, settings)
    except Unsupported as error:
        return [f"unsupported: {error}"]
    finally:
        seconds.append(time.process_time() - start)
    verdict, edited = check_edit(spec)
    found = ["supported", verdict]
    for label, each in (("", spec), ("edited ", edited)):
        if each and not FOREIGN_CODE.search(spec.content):
            results = [compare(program, each, build) for build in each.builds]
            for key in {key for result in results for key in result}:
                same = all(result.get(key, True) for result in results)
                found.append(f"{label}{key} {'agrees' if same else 'WRONG: differs from rpmspec'}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--others", type=int, help="a seeded sample of specs that the list does not name")
    parser.add_argument("--rpmspec", default="rpmspec")
    arguments = parser.parse_args()
    with arguments.listing.open() as listing:
        paths = [
            arguments.checkouts / r["commit"] / r["path"] for r in csv.DictReader(listing, delimiter="\t")
        ]
    if arguments.others:
        rest = sorted(set(paths[0].parent.glob("*.spec")) - set(paths))
        paths = random.Random(1).sample(rest, arguments.others)
    counts: Counter[str] = Counter()
    seconds: list[float] = []
    for path in paths:
        for outcome in outcomes(path, arguments.rpmspec, seconds):
            counts[outcome.partition(":")[0]] += 1
            if ":" in outcome:
                print(f"{path.name}: {outcome}", file=sys.stderr)
    print(f"{len(paths):6} specs, {counts['supported'] / len(paths):.1%} supported")
    for outcome, count in sorted(counts.items()):
        print(f"{count:6} {outcome}")
    print(
        f"CPU time to evaluate: median {statistics.median(seconds) * 1000:.1f} ms, most {max(seconds):.2f} s"
    )
    sys.exit(any("WRONG" in outcome for outcome in counts))


if __name__ == "__main__":
    main()
