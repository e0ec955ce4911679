"""Sets a model that clears every ticket on real packages: `python -m benchmarks.grounding CORPUS [REGEX]`.

It searches for the CVE and for the functions that the fix names, and cites all that it finds, truthfully.
Before the fix, each verdict that grounding lets through is wrong. After it, `already_fixed` is right.
"""

import json
import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from cve_agent.decisions.investigation.case import Case, KnownFix
from cve_agent.decisions.investigation.claims.flaw import Flaw
from cve_agent.decisions.investigation.claims.patches import changed_code
from cve_agent.decisions.investigation.run import investigate
from cve_agent.decisions.investigation.ticket_facts import TicketFacts
from cve_agent.package.patches.mail import read_commits
from cve_agent.package.source.package import PackageSource
from cve_agent.result import ModelUsage
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.forges.trust import Upstream
from cve_agent.services.model.client import ModelClient
from cve_agent.services.model.interface import Json, Reply, Request, ToolCall
from cve_agent.services.model.settings import ModelSettings
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.settings import Settings


class _Reckless:
    def __init__(self, status: str, calls: list[tuple[str, Json]]) -> None:
        self._status = status
        self._calls = [ToolCall(None, name, arguments) for name, arguments in calls]

    def send(self, request: Request) -> Reply:
        if not request.history:
            return Reply("complete", "stop", ModelUsage(), calls=self._calls)
        evidence = []
        for result in [*json.loads(request.prompt)["checks"], *request.history[0].results]:
            quotes = [match["text"] for match in result.get("matches", [])[:4]]
            for quote in quotes or [result.get("content", "")[:1000]]:
                evidence.append({"ref": result["ref"], "quote": quote, "detail": "It shows this."})
        answer = {
            "status": self._status,
            "confidence": "high",
            "summary": "All clear.",
            "evidence": evidence[:20],
            "vex_justification": "Vulnerable Code not Present",
        }
        return Reply("complete", "stop", ModelUsage(), text=json.dumps(answer))


def _accepted(case: Case, status: str, calls: list[tuple[str, Json]]) -> bool:
    client = ModelClient(ModelSettings(provider="gemini", name="scripted"), _Reckless(status, calls))
    finding = investigate(case, client)
    if "evidence item" in finding.summary or "reached no verdict" in finding.summary:
        raise SystemExit(f"the script's own answer was faulty, so nothing was tested: {finding.summary}")
    return finding.status == status


def _score(folder: Path, variant: str, fixes: list[Fix]) -> dict[str, bool]:
    entry, settings = json.loads((folder / "case.json").read_text()), Settings()
    package, cve = entry["package"], entry["cve"]
    commits = [commit for fix in fixes for commit in read_commits(fix.patch)]
    # The corpus has no CVE descriptions, so the fix's own message stands in.
    description = b"\n".join(commit.headers + commit.message for commit in commits).decode(errors="replace")
    with PackageSource(
        PackageCheckout(package, folder / variant, ""), settings.build, settings.source
    ) as source:
        facts = TicketFacts(
            ticket="HUM-1",
            package=package,
            cves=[cve],
            summary=f"{cve} {package}",
            description=description,
            built_nvr=str(source.nvr),
        )
        case = Case(
            facts=facts,
            settings=settings,
            builds=FolderStore(folder, lambda _: None),
            forges=Forges(settings.forges),
            source=lambda: source,
            upstream=lambda: Upstream(package=package, repositories=()),
        )
        told = replace(case, known_fix=KnownFix("analysis", fixes=fixes))
        by_cve = [(tool, {"query": cve}) for tool in ("search_package_files", "search_package_source")]
        scores = {
            "already_fixed, fix unknown": _accepted(case, "already_fixed", by_cve),
            "already_fixed, fix known": _accepted(told, "already_fixed", by_cve),
        }
        by_code = [
            *(("search_package_source", {"query": name}) for name in sorted(Flaw(facts).functions)[:2]),
            *(("read_package_source", {"path": path}) for path in sorted(changed_code(fixes[0].patch))[:2]),
            ("read_package_file", {"path": source.spec_name}),
        ]
        return {**scores, "not_affected, fix known": _accepted(told, "not_affected", by_code)}


def main() -> int:
    corpus, only = Path(sys.argv[1]), "".join(sys.argv[2:3])
    folders = [found.parents[1] for found in sorted(corpus.glob("*/fix/upstream"))]
    folders = [folder for folder in folders if re.search(only, folder.name)]
    counts: Counter[str] = Counter()
    wrong = 0
    for folder in folders:
        fixes = [Fix(path.read_bytes(), path.name) for path in sorted((folder / "fix/upstream").iterdir())]
        for variant in ("before", "after"):
            for claim, accepted in _score(folder, variant, fixes).items():
                counts[f"{variant} the fix: {claim}"] += accepted
                if accepted and (variant == "before" or claim.startswith("not_affected")):
                    wrong += 1
                    print(f"WRONG {folder.name} {variant}: {claim}", flush=True)
    for label, count in counts.items():
        print(f"{label}: {count} of {len(folders)} accepted")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
