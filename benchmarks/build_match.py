"""Matches the corpus's packages to source RPMs that rpmbuild makes of them.

    python -m benchmarks.build_match CORPUS [--every N]

The packaging with the fix is compared with its own source RPM, and with one of the same NVR made before
the fix.
"""

import argparse
import json
import statistics
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from cve_agent.decisions.build_match import match_build
from cve_agent.package.source.package import PackageSource
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.source_rpm import read_source_rpm
from cve_agent.services.packaging.local import LocalPackaging, checkout_of
from cve_agent.services.packaging.settings import PackagingSettings


def build(directory: Path, root: Path) -> Path:
    macros = (f"_topdir {root}", f"_srcrpmdir {root}/srpms", f"_sourcedir {directory}", "dist .hum1")
    options = [f"--define={macro}" for macro in (*macros, "_source_payload w.ufdio")]
    command = ["rpmbuild", "-bs", "--nodeps", *options, str(*directory.glob("*.spec"))]
    subprocess.run(command, check=True, capture_output=True)
    (built,) = (root / "srpms").iterdir()
    return built


def bytes_read(rpm: Path) -> int:
    content, lengths = rpm.read_bytes(), []

    def read(start: int, length: int) -> bytes:
        lengths.append(length)
        return content[start : start + length]

    assert read_source_rpm(read)
    return sum(lengths)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1)
    arguments = parser.parse_args()
    settings = PackagingSettings()
    states: Counter[tuple[str, str]] = Counter()
    shares = []
    for case in sorted(arguments.corpus.resolve().glob("*/case.json"))[:: arguments.every]:
        for variant in ("after", "before"):
            with (
                tempfile.TemporaryDirectory() as folder,
                PackageSource(checkout_of(case.parent / "after", settings)) as source,
            ):
                root = Path(folder)
                rpm = build(case.parent / variant, root).rename(root / f"srpms/{source.nvr}.src.rpm")
                (root / "builds.yaml").write_text(json.dumps([{"nvr": str(source.nvr)}]))
                store = FolderStore(root, lambda _: None)
                (listed,) = store.builds(source.nvr.name)
                states[variant, match_build(source, listed, store, LocalPackaging(root, settings)).state] += 1
                shares.append(bytes_read(rpm) / rpm.stat().st_size)
    for (variant, state), count in sorted(states.items()):
        print(f"built {variant} the fix: {count} {state}")
    print(f"median share of the source RPM that is read: {statistics.median(shares):.1%}")


if __name__ == "__main__":
    main()
