"""Sets a model that clears every ticket on real packages: `python -m benchmarks.grounding CORPUS [REGEX]`.

It cites all that it is shown, truthfully. No answer may become a verdict. What is counted is how many pass
as proposals, which `investigation.accept: cited` would post. Before the fix, each of them is wrong.
"""

import json
import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.facts import facts_of
from cve_agent.decisions.fitting import fit_fix
from cve_agent.decisions.investigation.question import Question
from cve_agent.decisions.investigation.run import investigate
from cve_agent.decisions.origin import origin_of
from cve_agent.decisions.patch_refs import ref_of
from cve_agent.decisions.proof import Inspection
from cve_agent.decisions.streams import Placement
from cve_agent.decisions.vetting import NoFix, Nomination, VettedFix, vet
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport import outcome
from cve_agent.remedies.backport.check import check_fix
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.result import ModelUsage, Verdict
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.fix import Fix
from cve_agent.services.model.client import ModelClient
from cve_agent.services.model.interface import Json, Reply, Request, ToolCall
from cve_agent.services.model.settings import ModelSettings
from cve_agent.services.packaging.checkout import PackageCheckout
from cve_agent.services.tickets.ticket import Ticket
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


def _is_proposed(question: Question, status: str, calls: list[tuple[str, Json]]) -> bool:
    client = ModelClient(ModelSettings(provider="gemini", name="scripted"), _Reckless(status, calls))
    finding = investigate(question, client)
    if "evidence item" in finding.summary or "reached no verdict" in finding.summary:
        raise SystemExit(f"the script's own answer was faulty, so nothing was tested: {finding.summary}")
    if finding.status is not Verdict.NEEDS_HUMAN:
        raise SystemExit(f"a model's clear of {question.facts.package} became a verdict")
    return finding.proposal is not None


def _question(source: PackageSource, cve: str) -> Question:
    settings = Settings()
    ticket = Ticket(key="HUM-1", summary=f"{cve} {source.checkout.name}: A flaw")
    origin = origin_of(source, settings.forges)
    return Question(
        facts=facts_of(ticket, None, {}, settings.jira, settings.forges, Placement(None)),
        origin=origin,
        found=Inspection(origin.version, NoFix(), None, (), BuildMatch("no_builds", "no build is on record")),
        patches=(),
        advisories=(),
        source=source,
        sbom=None,
        settings=settings.investigation,
        builds=FolderStore(source.checkout.directory, lambda _: None),
        forges=Forges(settings.forges),
        discovery=Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry),
        discovery_settings=settings.discovery,
    )


def _told(question: Question, source: PackageSource, fixes: list[Fix]) -> Question:
    cves = question.facts.claim.cves
    nomination = Nomination("operator", tuple(fix.origin for fix in fixes))
    fix = vet(nomination, [ref_of(fix) for fix in fixes], None, cves[0])
    fit = fit_fix(source, outcome.Request(cves, tuple(fixes))) if isinstance(fix, VettedFix) else None
    return replace(question, found=replace(question.found, fix=fix, fit=fit), patches=fixes)


def _score(folder: Path, variant: str, fixes: list[Fix]) -> dict[str, bool]:
    entry = json.loads((folder / "case.json").read_text())
    with PackageSource(PackageCheckout(entry["package"], folder / variant, "")) as source:
        untold = _question(source, entry["cve"])
        told = _told(untold, source, fixes)
        search = [
            (tool, {"query": entry["cve"]}) for tool in ("search_package_files", "search_package_source")
        ]
        code = [("read_package_source", {"path": path}) for path in check_fix(source, fixes).paths[:2]]
        spec = [("read_package_file", {"path": source.spec_name})]
        return {
            "already_fixed by a search for the CVE, fix unknown": _is_proposed(
                untold, "already_fixed", search
            ),
            "already_fixed by the fix's files, fix unknown": _is_proposed(untold, "already_fixed", code),
            "already_fixed by the fix's files, fix known": _is_proposed(told, "already_fixed", code),
            "not_affected by the fix's files, fix known": _is_proposed(told, "not_affected", code),
            "not_affected by the spec, fix known": _is_proposed(told, "not_affected", spec),
        }


def main() -> int:
    corpus, only = Path(sys.argv[1]), "".join(sys.argv[2:3])
    folders = [found.parents[1] for found in sorted(corpus.glob("*/fix/upstream"))]
    folders = [folder for folder in folders if re.search(only, folder.name)]
    counts: Counter[str] = Counter()
    for folder in folders:
        fixes = [Fix(path.read_bytes(), path.name) for path in sorted((folder / "fix/upstream").iterdir())]
        for variant in ("before", "after"):
            for claim, is_proposed in _score(folder, variant, fixes).items():
                counts[f"{variant} the fix: {claim}"] += is_proposed
    for label, count in counts.items():
        print(f"{label}: {count} of {len(folders)} proposed")
    return 0


if __name__ == "__main__":
    sys.exit(main())
