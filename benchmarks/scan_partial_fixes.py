"""How often an offline `scan` takes a part of a fix for all of it.

python -m benchmarks.scan_partial_fixes QUEUE

QUEUE holds Azure Linux's commits, each with `case.json`, `after/PACKAGE` and `advisories`. For each CVE that
`scan` finds patched, every hunk of Go code is taken out of the maintainers' patch in turn. Not every hunk is
needed for the fix, and some of the results would not compile.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from cve_agent.base.credentials import Credentials
from cve_agent.package.patches.parse import parse_patch
from cve_agent.scan.run import Request, open_scan
from cve_agent.settings import Settings

MAX_HUNKS = 12
_CODE = re.compile(rb"[-+]\s*(?!//)\S")
_SUMMARY = re.compile(rb"(?m)^ \d+ files? changed.*\n")


def is_patched(package: Path, advisories: Path, cve: str) -> bool:
    request = Request([package], [advisories], offline=True, profile="azure-linux")
    with open_scan(request, Settings(), Credentials()) as scan:
        batch = scan.package(scan.targets[0]).batch
    found = batch.findings(["affected", "unknown", "patched"])
    return {each.status for each in found if each.cve == cve} == {"patched"}


def without_a_hunk(patch: bytes) -> Iterator[bytes]:
    """The hunk stays, and only adds a blank line, so that the patch is well-formed."""
    for diff in parse_patch(patch).files:
        path = diff.new_path or ""
        for hunk in diff.hunks if path.endswith(".go") and not path.endswith("_test.go") else ():
            heading = rb"(?m)^@@ -(\d+)\S* .*\n" + re.escape(b"".join(hunk.lines))
            if any(map(_CODE.match, hunk.lines)) and (found := re.search(heading, patch)):
                lines = [b" " + line for line in hunk.old]
                lines.insert(len(lines) // 2, b"+\n")
                start = b"@@ -%s,%d +%s,%d @@\n" % (found[1], len(hunk.old), found[1], len(lines))
                yield patch[: found.start()] + start + b"".join(lines) + patch[found.end() :]


def main(queue: Path, scratch: Path) -> None:
    os.environ["XDG_CACHE_HOME"] = str(scratch / "cache")
    counts, seen = Counter[str](), set[str]()
    for marker in sorted(queue.glob("*/case.json")):
        case, advisories = json.loads(marker.read_bytes()), marker.with_name("advisories")
        cve, package = case["cves"][0], marker.parent / "after" / case["package"]
        if cve in seen or not advisories.exists() or not is_patched(package, advisories, cve):
            continue
        seen.add(cve)
        copy = Path(shutil.copytree(package, scratch / case["id"] / package.name))
        patch = copy / case["maintainer_patches"][0]
        for cut in list(without_a_hunk(patch.read_bytes()))[:MAX_HUNKS]:
            counts["cut patches"] += 1
            for row, text in (("as cut", cut), ("with no diffstat", _SUMMARY.sub(b"", cut))):
                patch.write_bytes(text)
                counts[f"still patched, {row}"] += is_patched(copy, advisories, cve)
    print(f"{len(seen)} CVEs; " + "; ".join(f"{row}: {count}" for row, count in counts.items()))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
