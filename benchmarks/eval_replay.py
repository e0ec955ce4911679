"""Measures how today's package state leaks into `eval`, and what `--replay` leaves of that.

    python -m benchmarks.eval_replay CORPUS [--every N] [--keep FOLDER]

CORPUS is the built backport corpus. Each case with upstream commits becomes a package of its own in a
workspace with git history: `before` is imported, and `after` is committed and built just after its ticket's
handoff. The tickets and dates are generated; the sources and fixes are real. Every fourth package has a
second ticket, decided once the fix had shipped, on which a replay must still find the fix.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import yaml

from tests.support.git import commit

_IMPORTED = datetime(2025, 1, 1, tzinfo=UTC)
_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_CONTROL_EVERY = 4


def put_package(root: Path, name: str, case: Path, variant: str) -> str:
    """Returns its NVR. The corpus keeps one Release for both variants, so `after` gets a backport's."""
    facts, directory = json.loads((case / "case.json").read_text()), root / "rpms" / name
    shutil.rmtree(directory, ignore_errors=True)
    shutil.copytree(case / variant, directory)
    (original,) = directory.glob("*.spec")
    release = facts["release"] + (".1" if variant == "after" else "")
    spec = re.sub(r"(?m)^(Name:\s*).*", rf"\g<1>{name}", original.read_text())
    original.unlink()
    (directory / f"{name}.spec").write_text(
        re.sub(r"(?m)^(Release:\s*).*", rf"\g<1>{release}%{{?dist}}", spec)
    )
    return f"{name}-{re.search(r'(?m)^Version: *(.*)', spec)[1]}-{release}.hum1"


def put_ticket(root: Path, key: str, case: Path, nvr: str, handoff: datetime) -> None:
    name = nvr.rsplit("-", 2)[0]
    shutil.copytree(case / "fix/upstream", root / "fixes" / name, dirs_exist_ok=True)
    fixes = sorted(str(path.relative_to(root)) for path in (root / "fixes" / name).iterdir())
    ticket = {
        "summary": f"{json.loads((case / 'case.json').read_text())['cve']} {name}: A generated ticket",
        "status": "Closed",
        "resolution": "Done-Errata",
        "resolved": handoff + 3 * _HOUR,
        "fixed_in_build": f"{nvr}.src.rpm",
        "affected": True,
        "fixes": fixes,
        "changelog": [
            {"created": handoff - _HOUR, "field": "affected", "to": True},
            {"created": handoff - _HOUR, "field": "fixes", "to": list(fixes)},
            {"created": handoff, "field": "fixed_in_build", "to": f"{nvr}.src.rpm"},
        ],
    }
    (root / "tickets" / f"{key}.yaml").write_text(yaml.safe_dump(ticket))


def build_workspace(root: Path, cases: list[Path]) -> None:
    (root / "tickets").mkdir(parents=True)
    packages = {f"{case.name.split('_')[0]}-case{number}": case for number, case in enumerate(cases)}
    builds = [
        {"nvr": put_package(root, name, case, "before"), "uploaded": (_IMPORTED + _HOUR).isoformat()}
        for name, case in packages.items()
    ]
    ignored = "/tickets\n/fixes\n/*.json\n*.orig.tar.*\n"
    files = {".gitignore": ignored, "config.yaml": "discovery: {sources: []}\n"}
    commit(root, "Import", files, date=_IMPORTED.isoformat())
    keys = []
    for number, (name, case) in enumerate(packages.items()):
        handoff = _IMPORTED + (number + 1) * _DAY
        nvr = put_package(root, name, case, "after")
        commit(root, f"Backport the fix to {name}", date=(handoff + _HOUR).isoformat())
        builds.append({"nvr": nvr, "uploaded": (handoff + 2 * _HOUR).isoformat()})
        for moment in [handoff, handoff + 12 * _HOUR][: 1 if number % _CONTROL_EVERY else 2]:
            keys.append(f"HUM-{len(keys) + 1}")
            put_ticket(root, keys[-1], case, nvr, moment)
    (root / "builds.yaml").write_text(yaml.safe_dump(builds))
    (root / "tickets.txt").write_text("\n".join(keys) + "\n")


def evaluated(root: Path, name: str, *flags: str) -> dict:
    program, output = Path(sys.executable).with_name("hummingbird-cve-agent"), root / f"{name}.json"
    command = [program, "eval", root / "tickets.txt", "--workspace", root, "--output", output, *flags]
    subprocess.run([*command, "--workers", "2"], stdout=subprocess.DEVNULL, check=False)
    return json.loads(output.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every Nth case")
    parser.add_argument("--keep", type=Path, help="a new folder for the workspace and the reports")
    arguments = parser.parse_args()
    cases = sorted(path.parents[1] for path in arguments.corpus.glob("*/fix/upstream"))[:: arguments.every]
    with tempfile.TemporaryDirectory() as scratch:
        root = (arguments.keep or Path(scratch) / "workspace").resolve()
        build_workspace(root, cases)
        reports = [evaluated(root, "retrospective"), evaluated(root, "replay", "--replay")]
    print(f"{len(cases)} cases")
    for report in reports:
        print(f"\n{report['mode']}: false clears {report['false_clears']['rate']}")
        for route, row in report["confusion"].items():
            print(f"  people {route}: {row}")
        print(f"  route agreement: {report['agreement']['route']}")
        print(f"  facts: {Counter(age for item in report['tickets'] for age in item['facts'].values())}")


if __name__ == "__main__":
    main()
