"""Compares `scan` with the real OSV-Scanner, both offline, on the same packages and advisories.

python -m benchmarks.scan_osv_scanner PACKAGE... --advisories FOLDER... --work FOLDER [--profile NAME]

OSV-Scanner reads the manifests in each package's source after a real `rpmbuild -bp`, which runs the spec:
give it only packages that you trust. `scan` runs twice, alone and with OSV-Scanner's report. Each difference
is explained from the prepared source or the advisory. Exits with 1 if `scan` misses a finding, leaves one
unsorted or makes one with no such explanation. It does not judge whether `patched` is right.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from os import environ
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import yaml

Json = dict[str, Any]

ECOSYSTEMS = {"golang": "Go", "cargo": "crates.io", "npm": "npm", "pypi": "PyPI"}
OTHER_NAMES = {"vendor.mod": "go.mod", "vendor.txt": "requirements.txt"}
"""Moby's and pip's manifests, which OSV-Scanner reads only when it is told their format."""
PLUGINS = ("lockfile", "javascript/packagejson")
"""Without the second, OSV-Scanner does not look into node_modules."""
EXAMPLES = {"example", "examples", "test", "tests", "testdata", "fixtures"}
WORST_FIRST = ("affected", "unknown", "patched", "not_affected")
FAULT = "FAULT"


class Match(NamedTuple):
    """One advisory in one version of a component."""

    advisory: str
    ecosystem: str
    name: str
    version: str

    @classmethod
    def of(cls, advisory: str, ecosystem: str, name: str, version: str) -> "Match":
        if ecosystem == "PyPI":
            name = re.sub(r"[-_.]+", "-", name).lower()
        return cls(advisory, ecosystem, name, version.removeprefix("v").removesuffix("+incompatible"))

    @classmethod
    def of_purl(cls, advisory: str, purl: str) -> "Match":
        kind, _, rest = re.split("[?#]", purl.removeprefix("pkg:"))[0].partition("/")
        name, _, version = rest.partition("@")
        return cls.of(advisory, ECOSYSTEMS.get(kind, kind), unquote(name), unquote(version))


def run(*argv: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        argv, env=environ | variables, stdin=subprocess.DEVNULL, capture_output=True, errors="replace"
    )


def read_advisories(folders: list[Path]) -> dict[str, Json]:
    records = {}
    for path in (path for folder in folders for path in sorted(folder.rglob("*"))):
        if path.suffix == ".json":
            record = json.loads(path.read_bytes())
        elif path.suffix == ".yaml":
            # The base loader leaves dates and versions as they are written.
            record = yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        else:
            continue
        records[record["id"]] = record
    return records


def write_database(records: dict[str, Json], folder: Path) -> None:
    """One zip for each ecosystem, as OSV-Scanner would have downloaded them."""
    shutil.rmtree(folder, ignore_errors=True)
    for ecosystem in ECOSYSTEMS.values():
        path = folder / "osv-scanner" / ecosystem / "all.zip"
        path.parent.mkdir(parents=True)
        with zipfile.ZipFile(path, "w") as archive:
            for name, record in records.items():
                if any(ecosystem == named for named, _ in subjects(record)):
                    archive.writestr(f"{name}.json", json.dumps(record))


def subjects(record: Json) -> set[tuple[str, str]]:
    packages = (entry["package"] for entry in record.get("affected", []) if "package" in entry)
    return {Match.of("", package["ecosystem"], package["name"], "")[1:3] for package in packages}


@dataclass
class Comparison:
    package: Path
    work: Path
    records: dict[str, Json]
    options: argparse.Namespace

    @cached_property
    def tree(self) -> Path:
        """The prepared source. It stays in the work folder, to check findings against."""
        shutil.rmtree(self.work, ignore_errors=True)
        self.work.mkdir(parents=True)
        spec = min(self.package.glob("*.spec"), key=lambda path: (path.stem != self.package.name, path))
        macros = [f"_topdir {self.work}", f"_sourcedir {self.package}", "_buildshell /bin/bash"]
        defines = (f"--define={macro}" for macro in (*macros, "_default_patch_fuzz 0", *self.options.define))
        done = run("rpmbuild", "-bp", "--nodeps", *defines, spec)
        if done.returncode:
            sys.exit(f"{self.package} does not prep:\n{done.stderr[-1000:]}")
        return self.work / "BUILD"

    @cached_property
    def their_report(self) -> Path:
        renamed = [
            f"--lockfile={kind}:{path}"
            for name, kind in OTHER_NAMES.items()
            for path in self.tree.rglob(name)
        ]
        report, settings = self.work / "osv-scanner.json", self.work / "osv-scanner.toml"
        settings.touch()  # overrides the projects' own lists of findings to ignore
        done = run(
            *("osv-scanner", "scan", "source", "--offline", "--no-resolve", "--recursive", "--no-ignore"),
            *("--no-call-analysis=all", "--all-vulns", "--all-packages", "--allow-no-lockfiles"),
            *(f"--experimental-plugins={plugin}" for plugin in PLUGINS),
            *(f"--config={settings}", "--format=json", f"--output={report}", *renamed, str(self.tree)),
            OSV_SCANNER_LOCAL_DB_CACHE_DIRECTORY=str(self.options.work / "database"),
        )
        if not report.exists():
            sys.exit(f"osv-scanner failed on {self.package}:\n{done.stderr[-1000:]}")
        if done.returncode > 1:
            print(f"  osv-scanner exits with {done.returncode}: {done.stderr.splitlines()[-1][:200]}")
        return report

    def their_packages(self) -> Iterator[tuple[Path, Match, list[Json]]]:
        for result in json.loads(self.their_report.read_bytes())["results"] or []:
            for entry in result["packages"]:
                named = (entry["package"][key] for key in ("ecosystem", "name", "version"))
                yield Path(result["source"]["path"]), Match.of("", *named), entry.get("vulnerabilities", [])

    @cached_property
    def their_components(self) -> set[Match]:
        return {component for _, component, _ in self.their_packages()}

    @cached_property
    def theirs(self) -> dict[Match, list[Path]]:
        """Each finding, with the manifests that it comes from."""
        found = defaultdict(list)
        for manifest, component, advisories in self.their_packages():
            for advisory in advisories:
                found[component._replace(advisory=advisory["id"])].append(manifest)
        return dict(found)

    def scan(self, name: str, *flags: str) -> Json:
        report = self.work / name
        done = run(
            *(*self.options.command, "scan", self.package, "--offline", f"--output={report}", *flags),
            *(f"--advisories={folder}" for folder in self.options.advisories),
            *([f"--profile={self.options.profile}"] if self.options.profile else []),
            XDG_CACHE_HOME=str(self.options.work / "cache"),
        )
        if not report.exists():
            sys.exit(f"scan failed on {self.package}:\n{done.stderr[-1000:]}")
        parsed: Json = json.loads(report.read_bytes())
        return parsed

    @cached_property
    def rewritten(self) -> dict[str, set[Match]]:
        """The components whose lines in modules.txt or vendor.txt patches remove (`-`) and add (`+`)."""
        found = defaultdict(set)
        for patch in self.package.glob("*.patch"):
            text = patch.read_text(errors="replace")
            for ecosystem, line in (("Go", r"# (\S+) (v\S+)"), ("PyPI", r" *([\w.-]+)==(\S+)")):
                for sign, name, version in re.findall(rf"(?m)^([-+]){line}", text):
                    found[sign].add(Match.of("", ecosystem, name, version))
        return found

    def as_patched(self, match: Match) -> Match:
        """We name a copy by the version that was unpacked, and OSV-Scanner by the one that a patch writes."""
        component = match._replace(advisory="")
        if component in self.rewritten["-"] and component not in self.their_components:
            for each in sorted(self.rewritten["+"] & self.their_components):
                if each[1:3] == match[1:3]:
                    return match._replace(version=each.version)
        return match

    def by_match(self, findings: list[Json]) -> dict[Match, Json]:
        """The worst finding of each, where a version has several copies."""
        found: dict[Match, Json] = {}
        for finding in sorted(findings, key=lambda finding: WORST_FIRST.index(finding["status"])):
            for name in self.records.keys() & {finding["cve"], *finding["aliases"]}:
                found.setdefault(self.as_patched(Match.of_purl(name, finding["component"])), finding)
        return found

    def is_not_shipped(self, match: Match, manifest: Path) -> bool:
        """Whether the vendor folder beside a go.mod has no package of the module."""
        listing = manifest.with_name("vendor") / "modules.txt"
        if match.ecosystem != "Go" or not listing.exists():
            return False
        heading = rf"^# (?:.* => )?{re.escape(match.name)} .*\n(?:##.*\n)?[^#]"
        return not re.search(heading, listing.read_text(), re.M)

    def why_only_theirs(self, match: Match, alone: Json, ours: dict[Match, Json]) -> str:
        manifests = self.theirs[match]
        if match.name == "stdlib" and lacks_toolchain(alone):
            return "it takes go.mod's `go` line for the compiler's version; we say that was not checked"
        if all(self.is_not_shipped(match, manifest) for manifest in manifests):
            return "go.mod requires the module, but the vendor folder beside it has none of its packages"
        inside = {"vendor", "node_modules"}
        if all(manifest.name == "package.json" for manifest in manifests):
            if all(manifest.parent.parent == self.tree for manifest in manifests):
                return "the package's own code, which is not a bundled component"
            if not any(next(manifest.parent.rglob("*.*js"), None) for manifest in manifests):
                return "another tool's package.json, with no JavaScript beside it"
        elif all(inside & set(manifest.relative_to(self.tree).parts) for manifest in manifests):
            return "a vendored dependency's own lock file, which the build does not read"
        if all(EXAMPLES & set(manifest.relative_to(self.tree).parts) for manifest in manifests):
            return "the manifest of an example or of test data"
        if all(manifest.match("*requirements*.txt") for manifest in manifests):
            return "a requirements file, which says what pip would install and bundles nothing"
        if match._replace(version="") in ours:
            return f"{FAULT}: we report it, but cannot tell the version"
        said = (purl for gap in alone["not_checked"] for purl in gap["components"])
        if any(Match.of_purl(match.advisory, purl) == match for purl in said):
            return f"{FAULT}: missed, though we say that the component was not checked"
        return f"{FAULT}: missed"

    def why_only_ours(self, match: Match, finding: Json, alone: Json) -> str:
        record = self.records[match.advisory]
        aliases = {finding["cve"], *finding["aliases"]}
        if any(match._replace(advisory=alias) in self.theirs for alias in aliases):
            return ""  # the same finding, under another record of the same vulnerability
        if "withdrawn" in record:
            return f"{FAULT}: the advisory is withdrawn"
        if match[1:3] not in subjects(record):
            return "the advisory names the project by another module path"
        if not match.version:
            return "we cannot tell the copy's version, as with a fork or a folder"
        copies = (each for package in alone["packages"] for each in package["components"])
        files = {each["found_in"] for each in copies if each["purl"] == finding["component"]}
        if files and all(file.endswith(".spec") for file in files) and finding["status"] != "affected":
            return f"only the spec's Provides names this version, and we say {finding['status']}"
        if Match.of_purl(match.advisory, finding["component"]) != match and finding["status"] != "affected":
            return f"a patch writes a version outside the ranges, and we say {finding['status']}"
        if match._replace(advisory="") not in self.their_components:
            if any(match[1:3] == component[1:3] for component in self.their_components):
                return f"{FAULT}: it reads another version of the component"
            return "a component that is in no manifest that it reads"
        if finding["status"] != "affected":
            return f"it is outside the ranges by OSV-Scanner, and we say {finding['status']}"
        return f"{FAULT}: it reads the same version, and finds it outside the ranges"


def lacks_toolchain(report: Json) -> bool:
    return any(gap["kind"] == "standard_library" for gap in report["not_checked"])


def label(finding: Json) -> str:
    return f"{finding['status']} ({finding['basis']})" if finding["basis"] else str(finding["status"])


def labels(report: Json) -> dict[Match, str]:
    """The worst status that we give to each of the scanner's findings, and its basis."""
    bases = {
        (Match.of_purl(name, finding["component"])[:3], finding["status"]): label(finding)
        for finding in report["findings"]
        if finding["reported_by"]
        for name in (finding["cve"], *finding["aliases"])
    }
    found: dict[Match, str] = {}
    for entry in sorted(report["reported"], key=lambda entry: WORST_FIRST.index(entry["status"])):
        match = Match.of_purl(entry["id"], entry["component"])
        found.setdefault(match, bases.get((match[:3], entry["status"]), entry["status"]))
    return found


def compare(comparison: Comparison) -> Iterator[tuple[str, str, Match]]:
    """Each finding's table and row."""
    theirs = comparison.theirs
    alone = comparison.scan("alone.json")
    ours = comparison.by_match(alone["findings"])
    sorting = labels(comparison.scan("sorted.json", f"--report={comparison.their_report}"))
    for match in theirs:
        library = "standard library: " if match.name == "stdlib" else ""
        yield "OSV-Scanner's findings", "Go's standard library" if library else match.ecosystem, match
        status = sorting.get(match, f"{FAULT}: not sorted")
        if library and lacks_toolchain(alone) and status != "unknown":
            status = f"{FAULT}: {status}, although its version is not known"
        yield "How we sort its report", library + status, match
        if match in ours:
            yield "Found by both, and what we say alone", label(ours[match]), match
        else:
            yield "Only OSV-Scanner", comparison.why_only_theirs(match, alone, ours), match
    seen = set()
    for match, finding in ours.items():
        if id(finding) not in seen:
            seen.add(id(finding))
            yield "Our findings", label(finding), match
            if match not in theirs and (reason := comparison.why_only_ours(match, finding, alone)):
                yield "Only we", reason, match


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("packages", nargs="+", type=Path, metavar="PACKAGE")
    parser.add_argument("--advisories", nargs="+", type=Path, required=True, help="folders of OSV records")
    parser.add_argument("--work", type=Path, required=True, help="keeps sources, reports and findings.tsv")
    parser.add_argument("--profile")
    parser.add_argument("--define", action="append", default=[], metavar="MACRO", help="for rpmbuild")
    parser.add_argument("--command", default="hummingbird-cve-agent", type=shlex.split)
    options = parser.parse_args()
    options.work = options.work.resolve()
    records = read_advisories(options.advisories)
    write_database(records, options.work / "database")
    shutil.rmtree(options.work / "cache", ignore_errors=True)
    tables: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with (options.work / "findings.tsv").open("w") as listing:
        for number, package in enumerate(options.packages):
            name = f"{number:02d}-{package.resolve().name}"
            counts: Counter[str] = Counter()
            for table, row, match in compare(
                Comparison(package.resolve(), options.work / name, records, options)
            ):
                tables[table][row].append(f"{name} {match.advisory} {match.name}@{match.version}")
                counts[table] += 1
                print(name, table, row, *match, sep="\t", file=listing)
            print(f"{name}: " + ", ".join(f"{table} {count}" for table, count in counts.items()), flush=True)
    print(f"\n{len(options.packages)} packages, {len(records)} advisories")
    for table, rows in sorted(tables.items()):
        print(f"\n{table}: {sum(map(len, rows.values()))}")
        for row, findings in sorted(rows.items()):
            example = f" (such as {findings[0]})" if table.startswith("Only") or FAULT in row else ""
            print(f"{len(findings):7}  {row}{example}")
    faults = sum(len(findings) for rows in tables.values() for row, findings in rows.items() if FAULT in row)
    print(f"\n{faults} faults; each finding is in {options.work / 'findings.tsv'}")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
