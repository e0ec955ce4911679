"""Times an update beside `rpmbuild -bp` of the old package and of the new one, on Azure Linux's updates.

    python -m benchmarks.update_speed QUEUE... [--clones DIR]

All are run in turn for each case, so that they share the machine's load, and the best of three counts.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.backport_speed import COMMAND, timed
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.package.syntax.sections import section, tree_of
from cve_agent.remedies.update.prepare import prepare_update
from cve_agent.remedies.update.request import Flaw, UpdateRequest
from cve_agent.services.packaging.checkout import PackageCheckout

BASE = "rpmbuild -bp, old and new"
MACROS = (
    "_buildshell /bin/bash",
    "dist .azl3",
    "azl 3",
    "with_check 0",
    "python3_pkgversion 3",
    "py3_shebang_fix true",
    "fillup_prereq fillup",
    "pypi_source %{?srcname}%{!?srcname:%{name}}-%{version}.tar.gz",
)


def in_process(package: Path, request: UpdateRequest) -> None:
    section.cache_clear()
    tree_of.cache_clear()
    with PackageSource(
        PackageCheckout(package.name, package, ""), BuildSettings(profile="azure-linux")
    ) as source:
        prepare_update(source, request)


def measure(folder: Path, clones: Path | None, scratch: Path) -> dict[str, float]:
    case = json.loads((folder / "case.json").read_text())
    old, new = (folder / side / case["package"] for side in ("before", "after"))
    archives = tuple(sorted(folder.glob("new/*")))
    # An installed package has its bytecode, so the checkout gets some too.
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(scratch / "bytecode")}
    run = partial(subprocess.run, check=True, capture_output=True, stdin=subprocess.DEVNULL, env=env)
    command = [COMMAND, "update", old, "--profile=azure-linux", f"--to={case['to_version']}"]
    command += [*(f"--archive={path}" for path in archives), *(f"--cve={cve}" for cve in case["cves"])]

    def prep() -> float:
        with tempfile.TemporaryDirectory(dir=scratch) as top:
            commands = (
                [
                    "rpmbuild",
                    "-bp",
                    "--nodeps",
                    *(
                        f"--define={each}"
                        for each in (f"_topdir {top}/{index}", f"_sourcedir {package}", *MACROS)
                    ),
                    package / f"{package.name}.spec",
                ]
                for index, package in enumerate((old, new))
            )
            return timed(lambda: list(map(run, commands)))[0]

    request = UpdateRequest(case["to_version"], tuple(map(Flaw, case["cves"])), archives=archives)
    runs = {
        BASE: prep,
        "in process": lambda: timed(lambda: in_process(old, request))[0],
        "command": lambda: timed(lambda: run(command))[0],
    }
    if clones:
        clone = clones / case["upstream"]["repo"].replace("/", "+")
        upstream = f"--upstream={clone / 'repo' if (clone / 'repo').exists() else clone}"
        runs["command with --upstream"] = lambda: timed(lambda: run([*command, upstream]))[0]
    rounds = [{name: each() for name, each in runs.items()} for _ in range(3)]
    return {name: min(each[name] for each in rounds) for name in runs}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("queues", type=Path, nargs="+")
    parser.add_argument("--clones", type=Path, help="a folder of upstream's clones, each named OWNER+NAME")
    options = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for folder in (each for queue in options.queues for each in sorted(queue.resolve().glob("update-*"))):
            rows.append(row := measure(folder, options.clones, Path(scratch)))
            print(f"{folder.name:44}", *(f"{seconds:6.2f}" for seconds in row.values()), flush=True)
    print(
        f"{len(rows)} cases at load {os.getloadavg()[0]:.1f}: total, its ratio, median ratio, cases within 1x"
    )
    for name in rows[0]:
        total, ratios = sum(row[name] for row in rows), [row[name] / row[BASE] for row in rows]
        share = total / sum(row[BASE] for row in rows)
        median, within = statistics.median(ratios), sum(each <= 1 for each in ratios)
        print(f"  {name:28}{total:7.2f} s{share:6.2f}x{median:6.2f}x{within:4}")


if __name__ == "__main__":
    main()
