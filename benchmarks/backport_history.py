"""Tries the engine on any repository's own history, with git as the judge.

    python -m benchmarks.backport_history REPOSITORY... [--commits 40] [--behind 200] [--seed N]
        [--no-history]

Each sampled commit is offered to three packages: its parent, itself, and the tree `--behind` commits older.
A prepared source is compared with `git merge-file`. Everything unexpected is printed, to be read.
"""

import argparse
import random
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from cve_agent.package.shipping.names import suggested_role
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import AlreadyPresent, Declined
from cve_agent.remedies.upstream.clone import Clone
from cve_agent.services.forges.fix import Fix
from tests.support.git import git
from tests.support.packages import make_package, outcome_of, write_change

CODE = (".c", ".h", ".cc", ".cpp", ".py", ".go", ".rs", ".java", ".js", ".ts")
MAX_PATCH_BYTES = 12_000
EXPECTED = {"parent": {"same"}, "itself": {"present"}, "older": {"same", "declined", "with prerequisites"}}


def source_paths(repo: Path, commit: str) -> list[str]:
    paths = git(repo, "diff", "--name-only", "--diff-filter=M", f"{commit}^", commit).decode().splitlines()
    return [path for path in paths if path.endswith(CODE) and suggested_role(path) == "source"]


def merged(repo: Path, base: str, commit: str, path: str, scratch: Path) -> bytes | None:
    """None where git finds a conflict, or the file had another name."""
    try:
        for name, revision in (("ours", base), ("base", f"{commit}^"), ("theirs", commit)):
            (scratch / name).write_bytes(git(repo, "show", f"{revision}:{path}"))
        return git(scratch, "merge-file", "-p", "ours", "base", "theirs")
    except subprocess.CalledProcessError:
        return None


def judge(repo: Path, base: str, commit: str, fix: Fix) -> tuple[str, str]:
    with tempfile.TemporaryDirectory() as scratch:
        checkout = make_package(Path(scratch, "quill"), {}, compression="")
        (checkout.directory / "sources").unlink()
        git(repo, "archive", "--prefix=quill-1.0/", f"--output={checkout.directory}/quill-1.0.tar", base)
        outcome = outcome_of(checkout, fix)
        if isinstance(outcome, AlreadyPresent | Declined):
            return "declined" if isinstance(outcome, Declined) else "present", outcome.summary
        if any("prerequisite" in line for line in outcome.report.differences):
            return "with prerequisites", outcome.summary
        write_change(checkout, outcome)
        with PackageSource(checkout) as source:
            for path in source_paths(repo, commit):
                expected, file = merged(repo, base, commit, path, Path(scratch)), source.read(path)
                if expected is None or file is None:
                    return "beyond git", outcome.summary
                if b"".join(expected.split()) != b"".join(file.data.split()):
                    return "differs", outcome.summary
        return "same", outcome.summary


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("repositories", nargs="+", type=Path)
    parser.add_argument("--commits", type=int, default=40)
    parser.add_argument("--behind", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-history", action="store_true", help="do without `--upstream`")
    options = parser.parse_args()
    counts = {variant: Counter[str]() for variant in EXPECTED}
    for repo in options.repositories:
        line = git(repo, "rev-list", "--first-parent", "HEAD").decode().split()
        fixes = git(repo, "rev-list", "--first-parent", "--no-merges", "-i", "--grep=fix", "-n600", "HEAD")
        commits = [commit for commit in fixes.decode().split() if commit in line[: -options.behind - 1]]
        random.Random(options.seed).shuffle(commits)
        left = options.commits
        for commit in commits:
            clone = None if options.no_history else Clone(repo)
            fix = Fix(git(repo, "format-patch", "-1", "--stdout", commit), commit, repository=clone)
            if len(fix.patch) > MAX_PATCH_BYTES or not source_paths(repo, commit):
                continue
            bases = {"parent": f"{commit}^", "itself": commit, "older": f"{commit}~{options.behind + 1}"}
            for variant, base in bases.items():
                verdict, summary = judge(repo, base, commit, fix)
                verdict = "no code" if "changes only tests" in summary else verdict
                counts[variant][verdict] += 1
                if verdict not in {*EXPECTED[variant], "no code"}:
                    print(f"{repo} {commit[:12]} {variant}: {verdict}: {summary[:400]}", flush=True)
            if not (left := left - 1):
                break
    for variant, verdicts in counts.items():
        print(f"{variant}: {dict(verdicts)}")


if __name__ == "__main__":
    main()
