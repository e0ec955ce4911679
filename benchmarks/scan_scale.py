"""`scan` at scale: `python -m benchmarks.scan_scale FOLDER [PACKAGES]` (default 500).

FOLDER holds the Go vulnerability database as OSV files, as data/osv of golang/vulndb does. The packages are
invented. Each figure is for the whole command, and the ratios use processor time, which other jobs on the
machine inflate least.
"""

import difflib
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.packages import make_package

MODULES, WITH_ADVISORIES, FILES, FUNCTIONS = 100, 40, 8, 25
MAX_MEGABYTES, MAX_GROWTH, MIN_SPEED_UP = 500, 1.25, 10


@dataclass
class Module:
    path: str
    versions: set[str] = field(default_factory=set)
    packages: dict[str, set[str]] = field(default_factory=dict)
    """With the names of their vulnerable functions."""
    cves: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    megabytes: float
    counts: dict[str, int]

    def __str__(self) -> str:
        findings = sum(self.counts[status] for status in ("affected", "unknown", "patched", "not_affected"))
        return (
            f"{self.cpu_seconds:6.1f} CPU s {self.seconds:6.1f} s {self.megabytes:4.0f} MB"
            f"  {self.counts['components']:,} components, {findings:,} findings"
        )


def modules_of(database: Path) -> list[Module]:
    modules: dict[str, Module] = {}
    for record in (json.loads(path.read_bytes()) for path in sorted(database.glob("*.json"))):
        for affected in record["affected"]:
            name = affected["package"]["name"]
            module = modules.setdefault(name, Module(name))
            events = (event for span in affected.get("ranges", ()) for event in span["events"])
            module.versions.update(event["fixed"] for event in events if "fixed" in event)
            module.cves += (alias for alias in record.get("aliases", ()) if alias.startswith("CVE-"))
            for each in affected.get("ecosystem_specific", {}).get("imports", ()):
                names = (symbol.rpartition(".")[2] for symbol in each.get("symbols", ()))
                module.packages.setdefault(each["path"], set()).update(names)
    return [module for module in modules.values() if "." in module.path]


def go_file(names: list[str]) -> str:
    body = "func {0}(data []byte, at int) int {{\n\tsum := {1}\n\tsum += int(data[at])\n\treturn sum\n}}\n\n"
    return "package lib\n\n" + "".join(body.format(name, number) for number, name in enumerate(names))


def write_package(directory: Path, known: list[Module], chance: random.Random) -> None:
    """A module's chance grows with its advisories, as those of much-used modules pile up."""
    chosen: dict[str, Module] = {}
    weights = [(1 + len(module.cves)) ** 0.5 for module in known]
    while len(chosen) < WITH_ADVISORIES:
        [module] = chance.choices(known, weights)
        chosen[module.path] = module
    others = (
        f"example.org/team{number}/lib" for number in chance.sample(range(2000), MODULES - WITH_ADVISORIES)
    )
    files, listing, patches = {"main.go": "package main\n\nfunc main() {}\n"}, [], {}
    for module in (*chosen.values(), *map(Module, others)):
        version = chance.choice(["0.1.0", *sorted(module.versions)])
        packages = [module.path, *(each for each in sorted(module.packages) if chance.random() < 0.5)][:4]
        listing += [f"# {module.path} v{version}", "## explicit; go 1.20", *sorted(set(packages))]
        for number in range(FILES):
            package = packages[number % len(packages)]
            vulnerable = sorted(module.packages.get(package, ())) if number < len(packages) else []
            names = [*vulnerable, *(f"Step{number}x{each}" for each in range(FUNCTIONS))]
            files[f"vendor/{package}/part{number}.go"] = go_file(names[:FUNCTIONS])
        if module.cves and chance.random() < 0.1:
            path = f"vendor/{module.path}/part0.go"
            fixed = files[path].replace(
                "\tsum += ", "\tif at >= len(data) {\n\t\treturn 0\n\t}\n\tsum += ", 1
            )
            diff = difflib.unified_diff(
                files[path].splitlines(True), fixed.splitlines(True), f"a/{path}", f"b/{path}"
            )
            patches[f"{chance.choice(module.cves)}.patch"] = "".join(diff)
    files["go.mod"] = f"module example.org/{directory.name}\n\ngo 1.22\n"
    files["vendor/modules.txt"] = "\n".join(listing) + "\n"
    make_package(directory, files, name=directory.name, patches=patches)


def scan(packages: list[Path], database: Path, cache: Path) -> Run:
    output = cache.with_suffix(".json")
    command = [sys.executable, "-c", "from cli.main import main; main()", "scan", *packages, "--offline"]
    started = time.monotonic()
    process = subprocess.Popen(
        [*command, f"--advisories={database}", f"--output={output}"],
        env=os.environ | {"XDG_CACHE_HOME": str(cache)},
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - started
    # The counts come first. Parsing the rest would raise the memory that the next child starts with.
    with output.open() as file:
        counts = json.JSONDecoder().raw_decode(file.read(4096).partition('"counts": ')[2])[0]
    assert status == 0 and counts["unread"] == 0, counts
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, counts)


def main(database: Path, count: int) -> int:
    known = modules_of(database)
    with tempfile.TemporaryDirectory() as scratch:
        packages = [Path(scratch, "rpms", f"tool{number}") for number in range(count)]
        for number, directory in enumerate(packages):
            write_package(directory, known, random.Random(number))
        print(f"{sum(1 for _ in database.glob('*.json')):,} advisories on {len(known):,} modules")
        runs = {}
        for size in (count // 4, count // 2, count):
            runs[size] = scan(packages[:size], database, Path(scratch, f"cache{size}"))
            print(f"{size:4} packages {runs[size]}", flush=True)
        first, again = runs[count], scan(packages, database, Path(scratch, f"cache{count}"))
    print(f"{count:4} again    {again}")
    assert again.counts == first.counts | {"cached": count}
    growth = first.cpu_seconds / count / (runs[count // 4].cpu_seconds / (count // 4))
    speed_up = first.cpu_seconds / again.cpu_seconds
    print(f"time per package, largest tree to smallest: {growth:.2f} (at most {MAX_GROWTH})")
    by_clock = first.seconds / again.seconds
    print(f"second scan: {speed_up:.1f}x faster (at least {MIN_SPEED_UP}), by the clock {by_clock:.1f}x")
    print(f"peak memory: {(peak := max(first.megabytes, again.megabytes)):.0f} MB (under {MAX_MEGABYTES})")
    return int(growth > MAX_GROWTH or speed_up < MIN_SPEED_UP or peak >= MAX_MEGABYTES)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 500))
