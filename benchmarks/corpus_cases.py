"""The corpus's cases as source trees: before the fix, with the maintainer's patch, and with ours."""

import argparse
import fcntl
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from benchmarks.corpus_builds import BUILDS, Build

Changes = dict[str, str | None]
"""The checksum of each file that differs from `before`; None for a deleted one."""


class CaseError(Exception):
    """A step failed, so the case has no verdict. That fails the benchmark."""


def argument_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps configured trees and verdicts")
    parser.add_argument("--clones", type=Path, help="holds OWNER+NAME/repo; gives the command --upstream")
    parser.add_argument("--only", default="", metavar="REGEX", help="only cases whose id matches")
    parser.add_argument("--command", default="hummingbird-cve-agent", type=shlex.split)
    parser.add_argument("--jobs", type=int, default=1, help="cases at a time")
    return parser


def run(*argv: str | Path, cwd: Path | None = None, **options: Any) -> subprocess.CompletedProcess[str]:
    options = {"env": os.environ | {"LC_ALL": "C"}, "stdin": subprocess.DEVNULL} | options
    return subprocess.run(argv, cwd=cwd, capture_output=True, errors="replace", check=False, **options)


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


def checksums(tree: Path) -> dict[str, str]:
    # A patch that applies at an offset leaves a .orig file behind.
    find = "find . -name .git -prune -o -type f ! -name '*.orig' -printf '%P\\0' | xargs -0 cksum --"
    rows = (line.split(" ", 2) for line in run("sh", "-c", find, cwd=tree).stdout.splitlines())
    return dict(sorted((name, f"{crc}:{size}") for crc, size, name in rows))


def prep(package: Path, tree: Path) -> Path:
    """Runs the package's %prep, and moves the source to `tree`."""
    with tempfile.TemporaryDirectory(dir=tree.parent) as top:
        macros = (f"_topdir {top}", f"_sourcedir {package}", "_default_patch_fuzz 0")
        spec = next(package.glob("*.spec"))
        done = run("rpmbuild", "-bp", "--nodeps", *(f"--define={macro}" for macro in macros), spec)
        if done.returncode:
            raise CaseError(f"rpmbuild -bp failed: {(done.stdout + done.stderr)[-500:]}")
        return next(Path(top, "BUILD").iterdir()).rename(tree)


@dataclass
class Case:
    """Use it in a `with` block. Each tree is made when first asked for, and removed at the end."""

    folder: Path
    options: argparse.Namespace

    def __enter__(self) -> "Case":
        self.scratch = Path(tempfile.mkdtemp(prefix="corpus-case-"))
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.scratch)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def work(self) -> Path:
        return Path(self.options.work).resolve()

    @property
    def fixes(self) -> list[Path]:
        return sorted((self.folder / "fix/upstream").iterdir())

    @property
    def build(self) -> Build | None:
        return BUILDS.get(self.record["package"])

    @cached_property
    def record(self) -> dict[str, Any]:
        return dict(json.loads((self.folder / "case.json").read_text()))

    @cached_property
    def before(self) -> Path:
        return prep(self.folder / "before", self.scratch / "before")

    @cached_property
    def maintainers(self) -> Path:
        return prep(self.folder / "after", self.scratch / "maintainers")

    @cached_property
    def ours(self) -> Path:
        assert self.prepared
        return prep(self.prepared, self.scratch / "ours")

    @cached_property
    def prepared(self) -> Path | None:
        """The package as the command leaves it; None if that prepares no backport."""
        package = shutil.copytree(self.folder / "before", self.scratch / self.record["package"])
        flags = ["--cve", self.record["cve"], *(f"--fix={fix}" for fix in self.fixes), "--write"]
        if self.options.clones:
            clone = self.options.clones.resolve() / self.record["upstream"]["repo"].replace("/", "+")
            flags.append(f"--upstream={clone / 'repo' if (clone / 'repo').exists() else clone}")
        done = run(*self.options.command, "backport", package, *flags, env=None)
        if done.returncode:
            raise CaseError(f"the command exited with {done.returncode}: {done.stderr[-500:]}")
        return package if json.loads(done.stdout).get("file_actions") else None

    @cached_property
    def our_changes(self) -> Changes:
        assert self.prepared
        return dict(self.cached(checksums(self.prepared), lambda: self._changes(self.ours)))

    @cached_property
    def maintainers_changes(self) -> Changes:
        return dict(self.cached("maintainers", lambda: self._changes(self.maintainers)))

    def _changes(self, tree: Path) -> Changes:
        old, new = self.cached("before", lambda: checksums(self.before)), checksums(tree)
        return {name: new.get(name) for name in sorted({*old, *new}) if old.get(name) != new.get(name)}

    def cached(self, key: object, compute: Callable[[], Any]) -> Any:
        """Keeps a JSON value between runs. The key must hold all that it depends on, besides the case."""
        path = self.work / "verdicts" / self.name / f"{digest(self.record, key)}.json"
        if not path.exists():
            text = json.dumps(compute())
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_suffix(f".{os.getpid()}")
            partial.write_text(text)
            partial.rename(path)
        return json.loads(path.read_text())

    @cached_property
    def configured(self) -> Path:
        """The generated headers of this version. It is configured once, with all its patches."""
        assert self.build
        home = self.work / "configured" / f"{self.record['package']}_{self.record['upstream_version']}"
        build, stamp, log = home / "build", home / "recipe", home / "log"
        home.parent.mkdir(parents=True, exist_ok=True)
        with Path(f"{home}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not stamp.exists() or stamp.read_text() != self.build.configure:
                shutil.rmtree(home, ignore_errors=True)
                build.mkdir(parents=True)
                prep(self.folder / "final", home / "source")
                done = run("bash", "-c", self.build.configure, cwd=build)
                log.write_text(done.stdout + done.stderr)
                if done.returncode:
                    raise CaseError(f"configuring failed; see {log}")
                stamp.write_text(self.build.configure)
        return build


def cases(options: argparse.Namespace) -> list[Case]:
    folders = (path.parents[1] for path in sorted(options.corpus.resolve().glob("*/fix/upstream")))
    return [Case(folder, options) for folder in folders if re.search(options.only, folder.name)]
