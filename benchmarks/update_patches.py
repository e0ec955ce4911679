"""Moves the corpus's patched packages to upstream's later tags, and judges what becomes of the CVE's patch.

    python -m benchmarks.update_patches CORPUS CLONES [--only REGEX] [--without-history]

For each case the releases are: the last one that lacks upstream's fix, which must not cost the package its
patch; the first that has the fix; and the newest. Their archives are made with `git archive`. For the last
two, the package's other patches are dropped unjudged, which saves most of the time.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from functools import cmp_to_key
from pathlib import Path

from cve_agent.base.versions import compare_rpm, tokens
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.update.prepare import prepare_update
from cve_agent.remedies.update.releases import tag_of
from cve_agent.remedies.update.request import UpdateRequest, why_not_a_target
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.services.packaging.checkout import PackageCheckout

LACKS, FIRST, NEWEST = "lacks the fix", "first with the fix", "newest"


def targets(clone: Clone, case: dict) -> Iterator[tuple[str, str, str]]:
    """The kind, the version and the tag's name."""
    tags, current = clone.tags(), case["upstream_version"]
    if not (own := tag_of(tags, current, [case["package"]])):
        return
    prefix = tokens(own.name)[: -len(tokens(current))]
    spelled = {
        ".".join(tokens(name)[len(prefix) :]).replace(".p.", "p"): name
        for name in tags
        if tokens(name)[: len(prefix)] == prefix
    }
    later = [v for v in spelled if re.fullmatch(r"[0-9.p]+", v) and not why_not_a_target(v, current)]
    later.sort(key=cmp_to_key(compare_rpm))
    # A stable branch may have the fix under another id, so a tag lacks it only if the fix descends from it.
    having = [
        set((clone.query("tag", "--contains", sha) or b"").decode().split())
        for sha in case["upstream"]["commits"]
    ]
    before = [
        set((clone.query("tag", "--merged", f"{sha}^") or b"").decode().split())
        for sha in case["upstream"]["commits"]
    ]
    fixed = [version for version in later if all(spelled[version] in names for names in having)]
    lacking = [version for version in later if all(spelled[version] in names for names in before)]
    chosen = {LACKS: lacking[-1:], FIRST: fixed[:1], NEWEST: fixed[1:][-1:]}
    yield from (
        (kind, version, spelled[version]) for kind, versions in chosen.items() for version in versions
    )


def fate(
    folder: Path, case: dict, clone: Path, version: str, tag: str, history: bool, alone: bool
) -> tuple[str, str]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        PackageSource(PackageCheckout(case["package"], folder / "after", "")) as source,
    ):
        old, own = case["upstream_version"], {name.replace("/", "-") for name in case["patches"]}
        archive = Path(scratch, case["orig"]["file"].replace(old, version))
        top = case["orig"]["topdir"].replace(old, version)
        command = [
            "git",
            "-C",
            clone,
            "archive",
            "--format=tar",
            f"--prefix={top}/",
            f"--output={archive}",
            tag,
        ]
        if subprocess.run(command, capture_output=True, check=False).returncode:
            return "no archive", ""
        others = tuple(each.file for each in source.spec.builds[0].patches if each.file not in own)
        repository = Clone(clone) if history else None
        request = UpdateRequest(version, archives=(archive,), repository=repository, drop=others * alone)
        update = prepare_update(source, request)
    patches = [patch for patch in update.report.patches if patch.name in own]
    if not patches:
        return "no archive", update.summary
    fates = {
        patch.fate + " by ancestry" * patch.reason.startswith("the release has upstream's")
        for patch in patches
    }
    # Of several patches, some may be prerequisites that the release has.
    order = ("needs_human", "refreshed", "kept", "dropped by ancestry", "dropped")
    return min(fates, key=order.index), "; ".join(patch.reason for patch in patches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--only", default="", metavar="REGEX")
    parser.add_argument("--without-history", action="store_true")
    options = parser.parse_args()
    counts: Counter[tuple[str, str]] = Counter()
    for marker in sorted(options.corpus.glob("*/case.json")):
        case = json.loads(marker.read_text())
        if not (re.search(options.only, case["id"]) and (case.get("upstream") or {}).get("commits")):
            continue
        clone = options.clones / case["upstream"]["repo"].replace("/", "+")
        clone = clone / "repo" if (clone / "repo").exists() else clone
        for kind, version, tag in targets(Clone(clone), case):
            found, reason = fate(
                marker.parent, case, clone, version, tag, not options.without_history, kind != LACKS
            )
            counts[kind, found] += 1
            if found.startswith("dropped") == (kind == LACKS):
                print(f"{case['id']} to {version} ({kind}): {found}: {reason}", file=sys.stderr, flush=True)
    for (kind, found), count in sorted(counts.items()):
        print(f"{count:6} {kind}: {found}")
    sys.exit(any(kind == LACKS and found.startswith("dropped") for kind, found in counts))


if __name__ == "__main__":
    main()
