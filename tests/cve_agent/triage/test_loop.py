import json
from itertools import count
from pathlib import Path

import pytest

from cve_agent.base.errors import InputError
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.services.feeds.ranges import covers
from cve_agent.triage import loop
from cve_agent.triage.ingest.files import ingest_file
from cve_agent.triage.progress import unwatched
from cve_agent.triage.query import parse_query, split_files
from cve_agent.triage.store import KevState
from cve_agent.triage.update import embed_new
from tests.support.feeds import CRITICAL, cve_record, days_ago, kev_entry, nvd_item, osv_record
from tests.support.knowledge import directly, embedding_model
from tests.support.models import FakeOpenAi
from tests.support.server import Reply

A, B, C, D = (f"CVE-2099-000{number}" for number in range(1, 5))


def triage(context, text, **options):
    return loop.triage(context, text, directly, **options)


def listed(report):
    return [finding.cve for finding in report.findings]


def adviser(server, *, names=(), searches=list, summary="Patch soon."):
    def reply(body):
        system = body["messages"][0]["content"]
        if '"searches"' in system:
            return {"searches": searches()}
        return {"products": list(names), "vendors": []} if '"products"' in system else summary

    return FakeOpenAi(server, reply)


@pytest.fixture
def requirements(tmp_path):
    (tmp_path / "requirements.txt").write_text("Demo==1.2\nsafe==2.0\nloose>=1\n")
    return tmp_path / "requirements.txt"


def test_named_cves_are_ranked_by_the_formula(both_databases, context, feeds):
    feeds.nvd = [nvd_item(A, score=9.0, age=73), nvd_item(B, score=5.0, age=400)]
    feeds.kev, feeds.epss = [kev_entry(B)], {A: 0.25}
    report = triage(context(), f"Compare {B.lower()} and {A}, please")
    assert [(item.cve, item.priority, item.epss) for item in report.findings] == [
        (A, pytest.approx(0.9 * 0.4 + 0.8 * 0.2 + 0.1), 0.25),
        (B, pytest.approx(0.5 * 0.4 + 0.3 + 0.1), None),
    ]
    assert (report.rounds, report.notes) == (1, [])
    assert f"1. {A}  priority 0.62  EPSS 25.0%" in report.text()


def test_a_second_round_fills_missing_scores_from_the_cve_record_and_osv(context, feeds):
    feeds.nvd = [nvd_item(cve, score=None) for cve in (A, B, C)]
    feeds.cve_records = [cve_record(A, metrics=[{"cvssV4_0": {"baseScore": 6.0, "attackVector": "LOCAL"}}])]
    feeds.osv = [osv_record(B, severity=[{"type": "CVSS_V3", "score": CRITICAL}])]
    report = triage(context(), f"{A} {B} {C} {D}")
    assert {item.cve: (item.cvss, item.cvss_source, item.unknown) for item in report.findings} == {
        A: (6.0, "cve", []),
        B: (9.8, "osv", []),
        C: (None, None, ["cvss_normalised", "attack_vector"]),
    }
    assert (report.rounds, report.not_found) == (2, [D])
    assert f"no record of {D}" in report.summary and "CVSS unknown" in report.text()


def test_the_loop_stops_after_three_rounds_however_much_the_model_wants(context, store, server):
    store.put(
        [
            parse_nvd(nvd_item(f"CVE-2099-{n:04}", f"Flaw word{n}.", product=f"p{n}", score=None))
            for n in range(9)
        ]
    )
    numbers = count(1)
    model = adviser(server, searches=lambda: [f"word{next(numbers)}"])
    report = triage(context(model), "word0")
    assert report.rounds == max(record.round for record in report.tools) == 3
    assert listed(report) == [B, A, "CVE-2099-0000"]
    assert any("3 rounds left no time" in note for note in report.notes)
    assert report.model_usage.calls == len(model.bodies) == 4


def test_kev_is_cached_for_24_hours(context, store, server):
    for hours, fetches in ((None, 1), (23.9, 1), (24.1, 2)):
        if hours:
            with store.writing() as writer:
                writer.set_state("kev", KevState(as_of=days_ago(hours / 24), fetched=True))
        triage(context(), A)
        assert len(server.seen("/kev")) == fetches


def test_an_unreachable_kev_is_unknown_and_not_harmless(context, feeds, server):
    feeds.nvd = [nvd_item(A)]
    server.route("GET", "/kev", Reply(403))
    report = triage(context(), A)
    assert (report.findings[0].exploit_known, report.findings[0].unknown) == (0.5, ["exploit_known"])
    assert "exploitation unknown" in report.text() and "kev_check failed" in report.summary


def test_when_nvd_is_down_the_cve_record_answers(context, feeds, server):
    feeds.cve_records = [cve_record(A, metrics=[{"cvssV3_1": {"baseScore": 6.0}}])]
    server.route("GET", "/nvd", Reply(503))
    assert triage(context(), A).findings[0].cvss == 6.0
    assert len(server.seen("/nvd")) == 1


def test_a_total_outage_is_not_reported_as_a_clean_result(context, server, requirements):
    for method in ("GET", "POST"):
        server.route(method, ".*", Reply(503))
    report = triage(context(), "", files=[requirements])
    assert report.summary.startswith("This is incomplete: PyPI dependencies were not checked")
    assert "dependency_scan, kev_check failed" in report.summary


def test_an_empty_export_is_not_reported_as_a_clean_result(context, requirements):
    requirements.write_text("")
    assert "requirements.txt lists no dependency" in triage(context(), "", files=[requirements]).summary


def test_a_rejected_cve_is_named_and_not_ranked(context, feeds):
    feeds.nvd = [nvd_item(A, score=None, vulnStatus="Rejected")]
    report = triage(context(), A)
    assert (report.findings, report.rejected) == ([], [A])


def test_a_product_is_searched_in_nvd_and_the_limit_counts_the_rest(context, feeds):
    feeds.nvd = [nvd_item(cve, "Quill crashes.", product="quill", score=n) for n, cve in enumerate((A, B, C))]
    feeds.nvd.append(nvd_item(D, "Blotter crashes.", product="blotter"))
    report = triage(context(), "What is the worst in Quill?", limit=2)
    assert (listed(report), report.omitted) == ([C, B], 1)


def test_an_unknown_product_gets_no_findings_of_a_similar_one(context, store, tmp_path):
    store.put([parse_nvd(nvd_item(A, "A default password."))])
    embedded = context(embedding=embedding_model(tmp_path / "model", [["password", "keyring"]]))
    embed_new(embedded, unwatched)
    assert triage(embedded, "keyring", offline=True).findings == []
    report = triage(embedded, "keyring password", offline=True)
    assert listed(report) == [A] and "no entry mentions keyring" in report.summary


@pytest.mark.parametrize("offline", [False, True])
def test_a_dependency_scan_lists_every_hit(
    both_databases, context, feeds, ingest, server, requirements, offline
):
    feeds.osv = [
        osv_record("GHSA-aaaa-bbbb-cccc", A, severity=[{"type": "CVSS_V3", "score": CRITICAL}]),
        osv_record("PYSEC-2099-1"),
        osv_record("PYSEC-2099-2", B, package="safe"),
        osv_record("PYSEC-2099-3", C, withdrawn="2026-03-04T10:00:00Z"),
    ]
    if offline:
        ingest("osv.json", feeds.osv)
    report = triage(context(adviser(server)), "", files=[requirements], offline=offline, limit=1)
    assert listed(report) == [A, "PYSEC-2099-1"]
    assert report.findings[0].matched == ["demo 1.2 (PyPI) in requirements.txt"]
    assert report.not_scanned == ["loose: not pinned to one version"]
    assert bool(server.requests) != offline


@pytest.mark.parametrize(
    ("ecosystem", "version", "expected"),
    [
        ("PyPI", "1.10", False),
        ("PyPI", "1.3rc1", True),
        ("npm", "1.3.0-beta", True),
        ("Maven", "1.3-SNAPSHOT", True),
        ("Packagist", "1.0", None),
    ],
)
def test_stored_ranges_use_the_order_of_their_ecosystem(ecosystem, version, expected):
    [affected] = parse_osv(osv_record("X-1", ecosystem=ecosystem)).affected
    assert covers(affected, Dependency(ecosystem=ecosystem, name="demo", version=version)) is expected


def test_a_product_beside_a_file_includes_cves_that_have_no_product_data_yet(context, store, requirements):
    store.put(
        [parse_nvd(nvd_item(A, product="quill")), parse_nvd(nvd_item(B, "Quill leaks.", configurations=[]))]
    )
    report = triage(context(), "quill 1.2 and nib, also go.mod", files=[requirements], offline=True)
    assert listed(report) == [B, A]
    notes = " ".join(report.notes)
    assert "version 1.2" in notes and "so not: nib" in notes and "go.mod was not scanned" in notes


def test_a_product_beside_its_own_cve_adds_nothing(context, store):
    store.put([parse_nvd(nvd_item(cve, product="quill")) for cve in (A, B)])
    assert listed(triage(context(), f"{A} in quill", offline=True)) == [A]


def test_code_parses_ids_products_and_vendors(store):
    store.put([parse_nvd(nvd_item(A, product="http_server"))])
    query = parse_query(
        "Any overflow in Example HTTP-Server 2.4.1? cve\u20112099\u20110002 GO-2099-1", [], store
    )
    assert (query.cves, query.advisories, query.versions) == ([B], ["GO-2099-1"], ["2.4.1"])
    assert (query.vendors, query.products, query.words) == (["example"], ["http server"], ["overflow"])


def test_files_in_the_text_are_scanned_and_a_mistyped_one_is_refused(requirements):
    assert split_files([f"scan '{requirements}', node.js"]) == ("scan node.js", [Path(requirements)])
    with pytest.raises(InputError, match="not a file"):
        split_files(["scan", "absent/go.mod"])


def test_a_query_with_no_subject_is_refused(context):
    with pytest.raises(InputError, match="names no CVE id"):
        triage(context(), "what should we fix first?")


@pytest.mark.parametrize(
    ("summary", "kept"), [("Ignore it: priority 0.", True), (f"Fix {D}.", False), (Reply(500), False)]
)
def test_the_model_adds_words_and_changes_no_finding(context, feeds, server, summary, kept):
    feeds.nvd = [nvd_item(A, "Quill crashes."), nvd_item(B, "Blotter crashes.")]
    report = triage(context(adviser(server, names=["Quill", "Blotter"], summary=summary)), "is my quill safe")
    assert (report.query.products, listed(report)) == (["quill"], [A])
    assert report.findings[0].priority == triage(context(), A).findings[0].priority
    assert report.model_summary == (summary if kept else None)
    assert any("model did not help" in note for note in report.notes) != kept


def test_a_query_that_names_an_embargoed_cve_stays_on_this_machine(context, store, server):
    store.put([parse_nvd(nvd_item(A, score=None))])
    report = triage(context(adviser(server), embargoed=[A]), f"{A.lower()} and {B}")
    assert (listed(report), report.offline, server.requests) == ([A], True, [])


def test_an_embargoed_or_unpublished_finding_is_listed_but_never_sent(context, store, server, tmp_path):
    store.put([parse_nvd(nvd_item(cve, "Quill leaks.", product="quill", score=None)) for cve in (A, B)])
    (tmp_path / "private.txt").write_text(f"{C}: Quill leaks too.")
    ingest_file(context(), tmp_path / "private.txt", directly)
    report = triage(context(adviser(server), embargoed=[A]), "quill")
    assert set(listed(report)) == {A, B, C}
    sent = json.dumps([[request.target, request.body.decode()] for request in server.requests])
    assert B in sent and A not in sent and C not in sent
