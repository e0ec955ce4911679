"""An invented package, ticket and upstream on which a scripted model investigates."""

from cve_agent.base.nvr import Nvr
from cve_agent.decisions import patch_refs
from cve_agent.decisions.build_match import BuildMatch
from cve_agent.decisions.facts import Shipped, facts_of, subject_in
from cve_agent.decisions.fitting import fit_fix
from cve_agent.decisions.investigation.question import Question
from cve_agent.decisions.investigation.run import investigate
from cve_agent.decisions.investigation.steps import Step
from cve_agent.decisions.origin import origin_of
from cve_agent.decisions.proof import Inspection
from cve_agent.decisions.streams import Streams, StreamSettings
from cve_agent.decisions.upstream_check import upstream_check
from cve_agent.decisions.vetting import NoFix, Nomination, VettedFix, vet
from cve_agent.package.components.survey import surveys
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.remedies.backport.outcome import Request
from cve_agent.remedies.upstream.discovery import Discovery
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.builds.interface import Build
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.links import parse_link
from cve_agent.services.tickets.ticket import Comment, Ticket
from cve_agent.settings import Settings
from tests.support.forge import Forge
from tests.support.models import FakeOpenAi, answer, call
from tests.support.packages import make_package

CVE = "CVE-2099-10001"
NVR = "quill-1.0-3.hum1"
FLAWED_LINE = "memcpy(table, input, length);"
FLAWED = f"""\
#include "quill.h"

int read_table(char *table, const char *input, int length)
{{
    prepare_table(table);
    {FLAWED_LINE}
    finish_table(table);
    return 0;
}}
"""
FIXED = FLAWED.replace(FLAWED_LINE, "copy_at_most(table, input, length, TABLE_SIZE);")
GLYPH = "src/glyph.c"
READ = call("read_package_source", path=GLYPH)
READ_SPEC = call("read_package_file", path="quill.spec")
TAINT = "%autosetup -p1\nsed -i s/a/b/ "


def no_code(*evidence, **fields):
    return answer("not_affected", *evidence, vex="Vulnerable Code not Present", **fields)


def no_component(*evidence):
    return answer("not_affected", *evidence, vex="Component not Present")


def assert_held(finding, reason):
    assert (finding.status, finding.proposal) == ("needs_human", None)
    assert reason in finding.summary


def assert_proposed(finding, status):
    assert finding.proposal, finding.summary
    assert (finding.status, finding.proposal.status) == ("needs_human", status)


class Scenario:
    """Set the attributes, then `run` the model's turns."""

    def __init__(self, server, tls_server, root):
        self.root = root
        self.model = FakeOpenAi(server, "")
        self.forge = Forge(tls_server, root / "upstream", name="acme/quill")
        self.files = {GLYPH: FLAWED}
        self.package = {}
        """Arguments of make_package."""
        self.package_files = {}
        self.ticket = {"summary": f"{CVE} quill: Heap overflow in the glyph parser", "comments": []}
        self.settings = {}
        self.sbom = None
        self.nomination = NoFix()
        self.match = BuildMatch("unverified", "no date shows a change since its upload")
        self.advisories = []
        self.has_directory = True
        self.hook = Step.run

    def upstream_fix(self, message="Bound the copy", path=GLYPH):
        self.forge.commit("Start", {path: FLAWED})
        return self.forge.commit(message, {path: FIXED})

    def know(self, *urls, voucher="analysis", gap=None):
        links = tuple(parse_link(url, self.forge.settings) for url in urls)
        self.nomination = Nomination(voucher, urls, links, gap)

    def comment(self, *bodies):
        self.ticket["comments"] += [Comment(body=body) for body in bodies]

    def analysis(self, block, trusted=True):
        body = f"{{noformat}}\nHummingbird SRPM version: 1.0\n{block}\n{{noformat}}"
        self.ticket["comments"].append(Comment(body=body, trusted=trusted))

    def run(self, *turns):
        settings = Settings(forges=self.forge.settings, retry={"attempts": 1}, **self.settings)
        metadata = {"upstream_repo": self.forge.url}
        checkout = make_package(self.root / "quill", self.files, metadata=metadata, **self.package)
        for name, content in self.package_files.items():
            (checkout.directory / name).write_text(content)
        self.model.script(*turns)
        with PackageSource(checkout, settings.build, settings.source) as source:
            client = self.model.client(input_price=1, output_price=10)
            return investigate(self._question(source, settings), client, self.hook)

    def _question(self, source, settings):
        ticket, shipped = (
            Ticket(key="HUM-1", **self.ticket),
            Shipped(Build(Nvr.parse(NVR), None, "builds.yaml")),
        )
        streams = Streams(settings.streams or {"hummingbird-1": StreamSettings()})
        placement = streams.place(subject_in(ticket).stream)
        facts = facts_of(ticket, shipped, {}, settings.jira, settings.forges, placement)
        forges = Forges(settings.forges)
        discovery = Discovery(settings.discovery, settings.forges, settings.feeds, settings.retry)
        origin, sbom = origin_of(source, settings.forges), self.sbom and SbomIndex(self.sbom.bytes())
        fix, patches, fit = self.nomination, (), None
        if isinstance(fix, Nomination):
            refs = patch_refs.fetch(fix.places, None, forges)
            fix = vet(fix, refs, upstream_check(discovery, fix.links, CVE), CVE)
        if isinstance(fix, VettedFix):
            patches = patch_refs.load(fix.patches, None, forges)
            fit = fit_fix(source, Request((CVE,), patches))
        components = facts.claim.components
        surveyed = surveys(components, "quill", source, sbom, NVR) if components else []
        return Question(
            facts=facts,
            origin=origin,
            found=Inspection(origin.version, fix, fit, surveyed, self.match),
            patches=patches,
            advisories=self.advisories,
            source=source if self.has_directory else None,
            sbom=sbom,
            settings=settings.investigation,
            builds=FolderStore(self.root, lambda _: None),
            forges=forges,
            discovery=discovery,
            discovery_settings=settings.discovery,
        )

    def results(self, *calls):
        """What the model is told in answer to these calls, all made in one turn."""
        self.finding = self.run(list(calls), answer("needs_human"))
        return self.model.tool_results()
