"""Sets a new version in real specs, takes out their last patch, and has rpm judge both edits.

    python -m benchmarks.spec_versions specs.tsv CHECKOUTS [--show]

CHECKOUTS is as for spec_corpus. The new version has a higher last number, and no pre-release or snapshot
part. The new release's commit is given, as a clone of upstream would give it.
"""

import argparse
import csv
import difflib
import re
import sys
from collections import Counter
from pathlib import Path

from benchmarks.conventions import rpm_reading, sorts_higher
from benchmarks.spec_corpus import FOREIGN_CODE
from benchmarks.spec_corpus import rpm_reading as rpm_patches
from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.plan import Spec
from cve_agent.package.spec.removal import remove_patches
from cve_agent.package.spec.settings import BuildSettings, ProfileName
from cve_agent.package.spec.version import Commits, set_version

COMMIT = "abcdef0123456789" * 2 + "abcdef01"


def next_version(version: str) -> str:
    release = re.split("[~^]", version)[0]
    raised = re.sub(r"[0-9]+(?=[^0-9]*$)", lambda last: f"{int(last[0]) + 1:0{len(last[0])}}", release)
    return raised if raised != release else f"{release}.1"


def refused(error: Unsupported) -> str:
    return f"refused with the line: {error}" if str(error).startswith("spec line") else f"WRONG: {error}"


def versioned(spec: Spec, show: bool) -> str:
    version = next_version(spec.builds[0].version)
    try:
        edited = set_version(spec, version, Commits(new=lambda: COMMIT)).spec
    except Unsupported as error:
        return refused(error)
    if show:
        lines = (each.content.decode(errors="replace").splitlines() for each in (spec, edited))
        print(*(line for line in difflib.unified_diff(*lines, n=0, lineterm="") if line[0] != "@"), sep="\n")
    if any(
        build.version != version for build in evaluate(edited.content, spec.directory, spec.settings).builds
    ):
        return "WRONG: it evaluates to another version"
    old = None if FOREIGN_CODE.search(spec.content) else rpm_reading(spec)
    if old is None or "%" in old.versions[0]:
        return "set, but rpmspec cannot be given the original or cannot read it"
    new = rpm_reading(edited)
    if new is None or new.complaints - old.complaints:
        return f"WRONG: rpmspec complains: {new and new.complaints - old.complaints}"
    if new.versions[0].rpartition(":")[2].rpartition("-")[0] != version:
        return f"WRONG: rpmspec reads {new.versions[0]}"
    if b"autorelease" not in spec.content and not sorts_higher(old, new):
        return f"WRONG: {new.versions} is not above {old.versions}"
    return "set, and rpmspec agrees"


def without_patch(spec: Spec) -> str:
    build = spec.builds[0]
    if not build.stack:
        return "no patch"
    file = build.stack[-1].file
    try:
        edited = remove_patches(spec, [file])
    except Unsupported as error:
        return refused(error)
    architecture = build.architectures[0]
    old = None if FOREIGN_CODE.search(spec.content) else rpm_patches("rpmspec", spec, architecture)
    if old is None:
        return "taken out, but rpmspec cannot be given the original or cannot read it"
    wanted = [name for name in old[0] if name != file], [each for each in old[1] if each[0] != file]
    return (
        "taken out, and rpmspec agrees"
        if rpm_patches("rpmspec", edited, architecture) == wanted
        else "WRONG: other patches"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("listing", type=Path)
    parser.add_argument("checkouts", type=Path)
    parser.add_argument("--show", action="store_true", help="print each version edit")
    arguments = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    with arguments.listing.open() as listing:
        for row in csv.DictReader(listing, delimiter="\t"):
            path = arguments.checkouts / row["commit"] / row["path"]
            profile: ProfileName = "azure-linux" if row["path"].startswith("SPECS") else "fedora"
            directory = None if path.parent.name == "specs" else path.parent
            try:
                spec = evaluate(path.read_bytes(), directory, BuildSettings(profile=profile))
            except Unsupported:
                counts["spec", "not supported"] += 1
                continue
            for edit, found in (("version", versioned(spec, arguments.show)), ("patch", without_patch(spec))):
                counts[edit, found.partition(":")[0]] += 1
                if ":" in found:
                    print(f"{row['path']}: {edit}: {found}", file=sys.stderr)
    for (edit, found), count in sorted(counts.items()):
        print(f"{count:6} {edit}: {found}")
    sys.exit(any("WRONG" in found for _, found in counts))


if __name__ == "__main__":
    main()
