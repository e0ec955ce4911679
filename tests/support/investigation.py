"""An invented package, ticket and upstream on which a scripted model investigates."""

from contextlib import ExitStack

from cve_agent.decisions.investigation.case import Case, KnownFix
from cve_agent.decisions.investigation.run import investigate
from cve_agent.decisions.investigation.steps import Step
from cve_agent.decisions.investigation.ticket_facts import Remark, TicketFacts
from cve_agent.package.sbom.index import SbomIndex
from cve_agent.package.source.package import PackageSource
from cve_agent.services.builds.folder import FolderStore
from cve_agent.services.forges.client import Forges
from cve_agent.services.forges.links import parse_link
from cve_agent.services.forges.trust import known_upstream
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
    assert finding.status == "needs_human"
    assert reason in finding.summary


class Bench:
    """Set the attributes, then `run` the model's turns."""

    def __init__(self, server, tls_server, root):
        self.root = root
        self.model = FakeOpenAi(server, "")
        self.forge = Forge(tls_server, root / "upstream", name="acme/quill")
        self.files = {GLYPH: FLAWED}
        self.package = {}
        """Arguments of make_package."""
        self.package_files = {}
        self.facts = {}
        self.settings = {}
        self.sbom = None
        self.known = None
        self.obstacle = None
        self.advisories = []
        self.hook = Step.run
        self.opened = 0

    def upstream_fix(self, message="Bound the copy", path=GLYPH):
        self.forge.commit("Start", {path: FLAWED})
        return self.forge.commit(message, {path: FIXED})

    def know(self, *urls, origin="analysis", incomplete=None):
        links = [parse_link(url, self.forge.settings) for url in urls]
        self.known = KnownFix(origin, links, incomplete=incomplete)

    def comment(self, *bodies):
        self.facts["discussion"] = [Remark(created=None, body=body) for body in bodies]

    def analysis(self, block, trusted=True):
        self.facts |= {"cve_analysis_block": block, "analysis_trusted": trusted}

    def run(self, *turns):
        settings = Settings(forges=self.forge.settings, **self.settings)
        checkout = make_package(self.root / "quill", self.files, **self.package)
        for name, content in self.package_files.items():
            (checkout.directory / name).write_text(content)
        summary = f"{CVE} quill: Heap overflow in the glyph parser"
        facts = {"ticket": "HUM-1", "package": "quill", "cves": [CVE], "summary": summary, "built_nvr": NVR}
        self.model.script(*turns)

        def open_source():
            self.opened += 1
            return stack.enter_context(PackageSource(checkout, settings.build, settings.source))

        with ExitStack() as stack:
            case = Case(
                facts=TicketFacts(**facts | self.facts),
                settings=settings,
                builds=FolderStore(self.root, lambda _: None),
                forges=Forges(settings.forges),
                source=open_source,
                upstream=lambda: known_upstream("quill", None, [self.forge.url], settings.forges),
                sbom=self.sbom and SbomIndex(self.sbom.bytes()),
                known_fix=self.known,
                fix_obstacle=self.obstacle,
                advisories=self.advisories,
            )
            return investigate(case, self.model.client(input_price=1, output_price=10), self.hook)

    def results(self, *calls):
        """What the model is told in answer to these calls, all made in one turn."""
        self.finding = self.run(list(calls), answer("needs_human"))
        return self.model.tool_results()
