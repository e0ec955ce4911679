"""Edits real specs under their own profiles, and has rpm judge the Release and the changelog entry.

    python -m benchmarks.conventions specs.tsv CHECKOUTS

CHECKOUTS is as for spec_corpus. rpmspec is given only specs without shell, Lua or included files.
"""

import argparse
import csv
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.spec_corpus import FOREIGN_CODE, profile_defines
from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.changelog import add_entry
from cve_agent.package.spec.conventions import conventions_of
from cve_agent.package.spec.edit import add_patches
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.settings import BuildSettings, ProfileName

PACKAGER = "A Packager <packager@example.test>"
PATCH, ITEM, LINK = "CVE-2099-1001.patch", "Fix CVE-2099-1001, 100% of %{name}", "https://example.test/a%2Fb"
_ENTRY = "%|CHANGELOGNAME?{%{CHANGELOGNAME}\n%{CHANGELOGTEXT}}|"


class Reading(NamedTuple):
    versions: list[str]
    """Of the source package and then each binary one, with epoch and release."""
    entry: str
    complaints: set[str]


def rpm_reading(spec: Spec) -> Reading | None:
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "probe.spec")
        path.write_bytes(spec.content)
        architecture = spec.builds[0].architectures[0]
        command = ["rpmspec", "--target", architecture, *profile_defines(spec, architecture, scratch), "-q"]
        source = _run(*command, "--srpm", "--qf", f"%{{EVR}}\n{_ENTRY}", str(path))
        binaries = _run(*command, "--qf", "%{EVR}\n", str(path))
    if source.returncode or binaries.returncode:
        return None
    version, _, entry = source.stdout.partition("\n")
    complaints = re.sub(r"[0-9]+", "N", source.stderr.replace(scratch, "")).splitlines()
    return Reading([version, *binaries.stdout.split()], entry, set(complaints))


def _run(*command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=60, check=False)


def sorts_higher(old: Reading, new: Reading) -> bool:
    pairs = dict.fromkeys(zip(old.versions, new.versions, strict=True))
    test = " && ".join(f'v"{after}" > v"{before}"' for before, after in pairs)
    return _run("rpm", "--eval", f"%[{test}]").stdout.strip() == "1"


def outcome(path: Path, profile: ProfileName) -> str:
    settings = BuildSettings(profile=profile, packager=PACKAGER)
    try:
        spec = evaluate(path.read_bytes(), None if path.parent.name == "specs" else path.parent, settings)
    except Unsupported:
        return "not evaluated"
    try:
        comments = {PATCH: [LINK]} if conventions_of(settings).patch_comments else {}
        patched = add_patches(spec, [PATCH], base_release=None, comments=comments).spec
        edited = add_entry(patched, [ITEM]).spec
    except Unsupported as error:
        return f"refused: {error}"
    if re.search(rb"(?m)^(?:Release\s*:|%(?:global|define)\s).*autorelease", spec.content):
        kept = set(spec.content.split(b"\n")) - set(edited.content.split(b"\n"))
        alone = all(b"%auto" in line and b"release" not in line.lower() for line in kept)
        return "%autorelease, left alone" if alone else f"WRONG: %autorelease is edited: {kept}"
    old = None if FOREIGN_CODE.search(spec.content) else rpm_reading(spec)
    if old is None:
        return "edited, but rpmspec cannot be given the original or cannot read it"
    return _judged(
        old, rpm_reading(edited), logged=not re.search(rb"(?m)^%\{?\??autochangelog", spec.content)
    )


def _judged(old: Reading, new: Reading | None, *, logged: bool) -> str:
    if new is None or new.complaints - old.complaints:
        return f"WRONG: rpmspec complains: {new and new.complaints - old.complaints}"
    if not sorts_higher(old, new):
        return f"WRONG: {new.versions} is not above {old.versions}"
    if not logged:
        return "sorts higher, and has %autochangelog"
    version = re.escape(re.sub(r"\.(?:fc44|azl3)", "", new.versions[0]).removeprefix("0:"))
    if not re.fullmatch(rf"{PACKAGER} (?:- )?(?:0:)?{version}\n- {re.escape(ITEM)}", new.entry):
        return f"WRONG: the entry of {new.versions[0]} is read as {new.entry!r}"
    return "sorts higher, and rpmspec reads the entry"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("checkouts", type=Path)
    arguments = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    with arguments.listing.open() as listing:
        for row in csv.DictReader(listing, delimiter="\t"):
            # Azure Linux 4.0 keeps Fedora's specs, as rpmautospec rendered them.
            profile: ProfileName = "azure-linux" if row["path"].startswith("SPECS") else "fedora"
            origin = "azure-linux 4.0" if profile == "fedora" and "azure" in row["repo"] else profile
            found = outcome(arguments.checkouts / row["commit"] / row["path"], profile)
            counts[origin, found.partition(":")[0]] += 1
            if ":" in found:
                print(f"{row['path']}: {found}", file=sys.stderr)
    for (origin, found), count in sorted(counts.items()):
        print(f"{count:6} {origin}: {found}")
    sys.exit(any("WRONG" in found for _, found in counts))


if __name__ == "__main__":
    main()
