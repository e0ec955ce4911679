"""Compares the count of commits, and the undoing of a rewritten spec, with the real rpmautospec.

    pip install rpmautospec pygit2
    python -m benchmarks.autorelease [--histories N] [SPECS]

The histories are random, with merges, retirements and bumps. SPECS is a folder of real specs.
"""

import argparse
import random
import tempfile
from collections import Counter
from pathlib import Path
from unittest.mock import patch

from rpmautospec import calculate_release, process_distgit
from rpmautospec.pkg_history import PkgHistoryProcessor

from cve_agent.decisions.build_match import spec_nvr
from cve_agent.package.rpmautospec import may_be_rewritten, unwritten
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.services.packaging.local import LocalPackaging
from cve_agent.services.packaging.settings import PackagingSettings
from tests.support.git import git

SPEC = (
    "Name: q\n{epoch}Version: {version}\nRelease: %autorelease {flags}\nSummary: q\nLicense: MIT\n"
    "Source: q.tar.gz\n%description\n%prep\n%setup -q\n%changelog\n%autochangelog\n"
)


def random_history(directory: Path, dice: random.Random) -> None:
    commands, length, version = [], dice.randint(1, 14), 1
    for mark in range(1, length + 1):
        version = dice.randint(1, 3) if dice.random() < 0.2 else version
        epoch, flags = dice.choice([""] * 15 + ["Epoch: 1\n"]), dice.choice(["", "", "-p", "-b 4", "-s git1"])
        spec = SPEC.format(epoch=epoch, version=version, flags=flags)
        message = dice.choice(["Change"] * 9 + [f"Change\n\n[bump release: {dice.randint(1, 9)}]"])
        commands += [
            f"commit refs/heads/main\nmark :{mark}\ncommitter Q <q@example.test> {10**9 + mark} +0000"
        ]
        commands += [f"data {len(message)}\n{message}"]
        if mark > 2 and dice.random() < 0.4:
            first, second = dice.sample(range(1, mark), 2)
            commands += [f"from :{first}", f"merge :{second}"]
        is_retired = mark < length and dice.random() < 0.1
        commands += ["deleteall" if is_retired else f"M 644 inline q.spec\ndata {len(spec)}\n{spec}"]
    git(directory, "init", "-q", "-b", "main")
    git(directory, "fast-import", "--force", stdin="\n".join([*commands, ""]).encode())
    git(directory, "reset", "--hard")


def compare_count(root: Path, seed: int) -> str:
    (directory := root / "rpms/q").mkdir(parents=True)
    random_history(directory, random.Random(seed))
    packaging = LocalPackaging(root, PackagingSettings())
    with packaging.checkout("q") as checkout:
        ours = spec_nvr(PackageSource(checkout, BuildSettings(profile="fedora")), packaging).release
    theirs = f"{calculate_release(directory)}.fc44"
    return "the same count" if ours == theirs else f"{ours}, not {theirs}, with seed {seed}"


def compare_rewrite(root: Path, spec: Path) -> str:
    (copy := root / spec.name).write_bytes(spec.read_bytes())
    # rpm would run the spec's shell code to find its Version, which only the changelog shows.
    with patch.object(
        PkgHistoryProcessor, "_get_rpmverflags", side_effect=lambda *_, **__: {"error": "unread"}
    ):
        process_distgit(copy, error_on_unparseable_spec=False, enable_caching=False)
    ours, theirs = unwritten(spec.read_bytes()), unwritten(copy.read_bytes())
    if not (ours and theirs):
        return "rewrite left to git"
    return "rewrite undone" if ours.text == theirs.text else f"{spec.name} differs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("specs", type=Path, nargs="?")
    parser.add_argument("--histories", type=int, default=150)
    arguments = parser.parse_args()
    specs = sorted(arguments.specs.glob("*.spec")) if arguments.specs else []
    cases = [(compare_count, seed) for seed in range(arguments.histories)]
    cases += [(compare_rewrite, spec) for spec in specs if may_be_rewritten(spec.read_bytes())]
    outcomes: Counter[str] = Counter()
    for compare, case in cases:
        with tempfile.TemporaryDirectory() as folder:
            outcomes[compare(Path(folder), case)] += 1
    for outcome, count in outcomes.most_common():
        print(count, outcome)


if __name__ == "__main__":
    main()
