"""Times a backport beside `rpmbuild -bp` of the same package, on the corpus.

    python -m benchmarks.backport_speed CORPUS [--every N]

The three are run in turn for each case, so that they share the machine's load. Each reads the archive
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
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.services.forges.fix import Fix
from cve_agent.services.packaging.checkout import PackageCheckout

COMMAND = Path(sys.executable).with_name("hummingbird-cve-agent")


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(run: Callable[[], object]) -> tuple[float, float]:
    wall, cpu = time.perf_counter(), cpu_seconds()
    run()
    return time.perf_counter() - wall, cpu_seconds() - cpu


def in_process(package: Path, cve: str, patches: list[Path]) -> None:
    fixes = tuple(Fix(patch.read_bytes(), patch.name) for patch in patches)
    with PackageSource(PackageCheckout(package.name, package, "")) as source:
        prepare(source, Request((cve,), fixes))


def measure(case: Path, scratch: Path) -> dict[str, tuple[float, float]]:
    package, patches = case / "before", sorted((case / "fix/upstream").iterdir())
    cve = json.loads((case / "case.json").read_text())["cve"]
    # An installed package has its bytecode, so the checkout gets some too.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    run = partial(subprocess.run, check=True, capture_output=True, stdin=subprocess.DEVNULL, env=env)
    with tempfile.TemporaryDirectory(dir=scratch) as top:
        macros = [f"--define=_topdir {top}", f"--define=_sourcedir {package}"]
        fixes = [f"--fix={patch}" for patch in patches]
        return {
            "rpmbuild -bp": timed(
                lambda: run(["rpmbuild", "-bp", "--nodeps", *macros, *package.glob("*.spec")])
            ),
            "in process": timed(lambda: in_process(package, cve, patches)),
            "command": timed(lambda: run([COMMAND, "backport", package, "--cve", cve, *fixes])),
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth case")
    options = parser.parse_args()
    cases = [path.parents[1] for path in sorted(options.corpus.resolve().glob("*/fix/upstream"))]
    with tempfile.TemporaryDirectory() as scratch:
        measure(cases[-1], Path(scratch))
        rows = [measure(case, Path(scratch)) for case in cases[:: options.every]]
    print(f"{len(rows)} cases, load {os.getloadavg()[0]:.1f}; medians, and their ratio to rpmbuild's")
    for index, clock in enumerate(("wall", "CPU")):
        medians = {name: statistics.median(row[name][index] for row in rows) for name in rows[0]}
        for name, median in medians.items():
            print(f"{clock:5}{name:14}{median:7.3f} s{median / medians['rpmbuild -bp']:7.2f}x")


if __name__ == "__main__":
    main()
