"""`scan --file-tickets`."""

import errno
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from cve_agent.base.credentials import Credentials
from cve_agent.scan import tickets
from cve_agent.scan.run import Request, open_scan
from cve_agent.services.tickets.folder import FolderReader
from cve_agent.settings import Settings
from tests.support.scans import CVE, MODULE, PURL, advisory, write_json


def filed(scan):
    return {path.stem: yaml.safe_load(path.read_text()) for path in sorted(scan.root.glob("tickets/*"))}


def outcomes(report):
    return [(each["outcome"], each["ticket"]) for each in report["tickets"]]


def test_open_findings_are_filed_once_and_only_on_request(scan):
    scan.package(), scan.package("patched", is_patched=True)
    scan.package(
        "unclear", files={"vendor/modules.txt": f"# {MODULE} v1.4.0 => ./fork\n## explicit\n{MODULE}\n"}
    )
    write_json(
        scan.advisories / "one.json", advisory(fix=f"https://github.com/someone/else/commit/{'a' * 40}")
    )
    assert (scan()["tickets"], filed(scan)) == ([], {})

    assert outcomes(scan("--file-tickets")) == [("filed", "HUM-1"), ("filed", "HUM-2")]
    assert outcomes(scan("--file-tickets")) == [("covered", "HUM-1"), ("covered", "HUM-2")]

    affected, unknown = filed(scan).values()
    assert affected | {"description": ""} == {
        "summary": f"{CVE} stylus: Read past the glyph table",
        "package": "stylus",
        "cves": CVE,
        "affected_components": [PURL],
        "affected": True,
        "description": "",
    }
    assert unknown["package"] == "unclear" and not {"affected", "fixes"} & unknown.keys()


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        (f"summary: '{CVE} stylus: Flaw'\nstatus: Closed", ("covered", "HUM-7")),
        (f"summary: Flaws\npackage: stylus\ncves: [CVE-2099-1111, {CVE}]", ("covered", "HUM-7")),
        (f"summary: 'EMBARGOED {CVE} stylus: Flaw'", ("not_filed", None)),
        (f"summary: [{CVE} stylus", ("not_filed", None)),
        (f"summary: '{CVE} other: Flaw'", ("filed", "HUM-10")),
    ],
)
def test_a_ticket_that_is_there(scan, text, outcome):
    scan.package()
    (scan.root / "tickets/hum-7.yml").write_text(text)
    write_json(scan.root / "out/attachments/HUM-9-cve-agent-analysis.json", {})
    assert outcomes(scan("--file-tickets")) == [outcome]


@pytest.mark.parametrize("title", ["Like CVE-2099-1111", "Bad [fedora-43]", "Embargoed", "x\nfixes: [a]"])
def test_an_advisorys_title_cannot_change_the_subject(scan, title):
    scan.package()
    write_json(scan.advisories / "one.json", advisory(summary=title))
    scan("--file-tickets")
    [entry] = FolderReader(scan.root, Settings().jira, ()).queue()
    assert (entry.standing, entry.cves, entry.package, entry.stream) == ("eligible", (CVE,), "stylus", None)


def test_an_advisory_without_a_cve_is_listed_as_not_filed(scan):
    scan.package()
    write_json(scan.advisories / "one.json", advisory(cve=None))
    assert (outcomes(scan("--file-tickets")), filed(scan)) == ([("not_filed", None)], {})


def test_a_ticket_names_the_stream_whose_folder_was_scanned(scan):
    scan.package()
    scan.configure(streams={"fedora-42": {"path": "f42"}, "fedora-43": {"path": "rpms"}})
    scan("--file-tickets")
    assert filed(scan)["HUM-1"]["stream"] == "fedora-43"
    assert outcomes(scan("--file-tickets")) == [("covered", "HUM-1")]
    ticket = scan.root / "tickets/HUM-1.yaml"
    ticket.write_text(ticket.read_text().replace("fedora-43", "fedora-42"))
    assert outcomes(scan("--file-tickets")) == [("filed", "HUM-2")]


def test_a_full_disk_loses_neither_the_report_nor_the_ticket(scan, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    scan.package()
    with monkeypatch.context() as patch:
        patch.setattr(tickets, "write_whole", full)
        assert outcomes(scan("--file-tickets", exit_code=1)) == [("not_filed", None)]
    assert outcomes(scan("--file-tickets")) == [("filed", "HUM-1")]


def test_scans_at_once_file_one_ticket(scan):
    request = Request([scan.package()], [scan.advisories], offline=True)
    with open_scan(request, Settings(), Credentials()) as opened:
        result = opened.result(list(map(opened.package, opened.targets)))
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda _: tickets.with_tickets(result, scan.root, Settings()), range(4)))
    assert sorted(each.head.tickets[0].outcome for each in done) == ["covered"] * 3 + ["filed"]
    assert list(filed(scan)) == ["HUM-1"]
