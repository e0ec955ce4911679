"""Measures fix discovery on real upstream histories, served on loopback, with each case's commit hidden.

    python -m benchmarks.discovery CASES_JSON CLONES [--corpus DIR] [--only REGEX] [--verbose]

CLONES/owner+name[/repo] are clones of the upstream repositories. No feed is used: only the history.
With the built corpus, each finding that is not the maintainer's whole fix is also given to the engine.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.backport.prepare import prepare
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.trust import known_upstream
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.settings import Settings
from tests.support.git import git, serve_git
from tests.support.server import Server, authority

# The judge's own idea of what is not source, so that it shares no mistake with the product.
_ASIDE = re.compile(rb"(?i)(^|/)(tests?|docs?|result|fuzz|regress)/|(^|/)(news|changes|changelog|\.git\w+)")


def changed_lines(clone: Path, commit: str) -> frozenset[bytes]:
    lines, counts = set(), False
    for line in git(clone, "diff", "-U0", f"{commit}^", commit).split(b"\n"):
        if line.startswith(b"diff --git "):
            counts = not _ASIDE.search(line.rpartition(b" b/")[2])
        elif counts and line[:1] in (b"+", b"-") and line[:4] not in (b"+++ ", b"--- "):
            lines.add(b"".join(line.split()))
    return frozenset(lines)


def is_same(clone: Path, found: str, truth: str) -> bool:
    """The commit itself, or upstream's copy of it on another branch."""
    if found == truth or changed_lines(clone, found) == changed_lines(clone, truth) != frozenset():
        return True
    return len({git(clone, "log", "-1", "--format=%ae %at", commit) for commit in (found, truth)}) == 1


def judged(clone: Path, found: list[str], truth: list[str]) -> str:
    if not all(any(is_same(clone, commit, known) for known in truth) for commit in found):
        return "wrong"
    needed = [known for known in truth if changed_lines(clone, known)]
    whole = all(any(is_same(clone, commit, known) for commit in found) for known in needed)
    return "found, whole" if whole else "found, part"


def backported(clone: Path, found: list[str], case: dict, corpus: Path) -> str:
    fixes = [Fix(git(clone, "format-patch", "--stdout", "-1", commit), commit, commit) for commit in found]
    checkout = PackageCheckout(case["package"], corpus / case["id"] / "before", "")
    with PackageSource(checkout) as source:
        return type(prepare(source, Request((case["cve"],), tuple(fixes)))).__name__.lower()


def naming(clone: Path, case: dict) -> str:
    search = ("log", "-1", "--format=%H", "-i", "-P", f"--grep={case['cve']}(?![0-9])")
    if git(clone, *search, "--no-walk", *case["upstream"]["commits"]):
        return "the fix names the CVE"
    return "another commit names it" if git(clone, *search, "--branches") else "no commit names it"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", type=Path)
    parser.add_argument("clones", type=Path)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--only", default="")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    cases = json.loads(arguments.cases.read_text())["cases"]
    cases = [case for case in cases if case.get("upstream") and re.search(arguments.only, case["id"])]
    table: dict[str, Counter[str]] = {}
    seconds: dict[str, list[float]] = {}
    with Server(tls=True) as server, tempfile.TemporaryDirectory() as scratch:
        authority().cert_pem.write_to_path(f"{scratch}/ca.pem")
        os.environ.update(GIT_SSL_CAINFO=f"{scratch}/ca.pem", XDG_CACHE_HOME=scratch)
        sections = {"forges": {"hosts": {server.host: "github"}}, "discovery": {"sources": ["history"]}}
        settings = Settings.model_validate(sections)
        discovery = Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry)
        for case in cases:
            name = case["upstream"]["repo"]
            clone = arguments.clones.resolve() / name.replace("/", "+")
            clone = clone / "repo" if (clone / "repo").exists() else clone
            serve_git(server, re.escape(f"/{name}.git"), clone)
            upstream = known_upstream(case["package"], None, [f"{server.url}/{name}"], settings.forges)
            start = time.perf_counter()
            result = discovery.find(case["cve"], upstream, case["upstream_version"])
            seconds.setdefault(name, []).append(time.perf_counter() - start)
            found = [link.ref for link in result.links]
            outcome = judged(clone, found, case["upstream"]["commits"]) if found else result.outcome
            if any(record.outcome != "success" for record in result.records):
                outcome = "failed"
            if arguments.corpus and outcome in ("wrong", "found, part"):
                outcome += f", {backported(clone, found, case, arguments.corpus)}"
            group = naming(clone, case)
            table.setdefault(group, Counter())[outcome] += 1
            if outcome not in ("found, whole", "nothing") or (
                arguments.verbose and group != "no commit names it"
            ):
                print(f"{case['id']}: {outcome}: {result.reason}", flush=True)
                for item in (*result.evidence, *result.records) if arguments.verbose else ():
                    print(f"    {item.detail}")
    for group, counts in table.items():
        print(f"{group} ({counts.total()}): {dict(counts.most_common())}")
    first = statistics.mean(times[0] for times in seconds.values())
    later = statistics.mean([each for times in seconds.values() for each in times[1:]] or [first])
    print(f"mean seconds for a repository's first CVE {first:.2f}, for each later one {later:.2f}")
    outcomes = [name for counts in table.values() for name in counts]
    raise SystemExit(any(name.startswith(("wrong", "failed")) for name in outcomes))


if __name__ == "__main__":
    main()
