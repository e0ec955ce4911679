"""Times a backport beside `rpmbuild -bp` of the same package, on the corpus.

    python -m benchmarks.backport_speed CORPUS [--clones DIR] [--every N]

All are run in turn for each case, so that they share the machine's load. Each reads the archive
from the package directory, checks or unpacks it, and keeps nothing between runs.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from cve_agent.package.source.package import PackageSource
from cve_agent.package.syntax.sections import section, tree_of
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.services.forges.fix import Fix
from cve_agent.services.packaging.checkout import PackageCheckout

BASE = "rpmbuild -bp"
COMMAND = Path(sys.executable).with_name("hummingbird-cve-agent")


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(run: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    run()
    return time.perf_counter() - wall, cpu_seconds() - cpu


def in_process(package: Path, cve: str, patches: list[Path], clone: Path | None = None) -> None:
    section.cache_clear()
    tree_of.cache_clear()
    repository = clone and Clone(clone)
    fixes = tuple(Fix(patch.read_bytes(), patch.name, repository=repository) for patch in patches)
    with PackageSource(PackageCheckout(package.name, package, "")) as source:
        prepare(source, Request((cve,), fixes))


def measure(case: Path, clones: Path | None, scratch: Path) -> dict[str, tuple[float, float]]:
    package, patches = case / "before", sorted((case / "fix/upstream").iterdir())
    record = json.loads((case / "case.json").read_text())
    cve = record["cve"]
    # An installed package has its bytecode, so the checkout gets some too.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    run = partial(subprocess.run, check=True, capture_output=True, stdin=subprocess.DEVNULL, env=env)
    with tempfile.TemporaryDirectory(dir=scratch) as top:
        macros = [f"--define=_topdir {top}", f"--define=_sourcedir {package}"]
        fixes = [f"--fix={patch}" for patch in patches]
        runs = {
            BASE: lambda: run(["rpmbuild", "-bp", "--nodeps", *macros, *package.glob("*.spec")]),
            "in process": lambda: in_process(package, cve, patches),
            "command": lambda: run([COMMAND, "backport", package, "--cve", cve, *fixes]),
        }
        if clones:
            folder = clones / record["upstream"]["repo"].replace("/", "+")
            clone = folder / "repo" if (folder / "repo").exists() else folder
            runs["with history"] = lambda: in_process(package, cve, patches, clone)
        return {name: timed(each) for name, each in runs.items()}


def report(title: str, rows: list[dict[str, tuple[float, float]]]) -> None:
    print(f"{title}: {len(rows)} cases; medians, and their ratio to rpmbuild's")
    for index, clock in enumerate(("wall", "CPU")):
        medians = {name: statistics.median(row[name][index] for row in rows) for name in rows[0]}
        for name, median in medians.items():
            print(f"  {clock:5}{name:14}{median:7.3f} s{median / medians[BASE]:7.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--clones", type=Path, help="a folder of upstream's clones, each named OWNER+NAME")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    options = parser.parse_args()
    cases = [path.parents[1] for path in sorted(options.corpus.resolve().glob("*/fix/upstream"))]
    with tempfile.TemporaryDirectory() as scratch:
        measure(cases[-1], options.clones, Path(scratch))
        rows = [measure(case, options.clones, Path(scratch)) for case in cases[:: options.every]]
    report(f"All, at load {os.getloadavg()[0]:.1f}", rows)
    report(
        "The quarter that rpmbuild prepares fastest",
        sorted(rows, key=lambda row: row[BASE])[: len(rows) // 4 or 1],
    )


if __name__ == "__main__":
    main()
