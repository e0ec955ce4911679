import json

import pytest
import sqlalchemy as sa

from cve_agent.base.component import Component
from cve_agent.base.errors import InputError
from cve_agent.services.feeds.cve_records import parse_cve_record
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.triage import loop, tables
from cve_agent.triage.store import Store
from cve_agent.triage.sync import sync_nvd
from tests.support.feeds import cve_record, days_ago, nvd_item, osv_record
from tests.support.knowledge import directly
from tests.support.packages import make_package

A, B = "CVE-2099-0001", "CVE-2099-0002"
GHSA = "GHSA-aaaa-bbbb-cccc"


def osv(*arguments, **more):
    return parse_osv(osv_record(*arguments, **more))


def rejection(cve):
    return parse_nvd(nvd_item(cve, vulnStatus="Rejected"))


def ids(advisories):
    return [advisory.id for advisory in advisories]


@pytest.fixture
def scan(context, tmp_path):
    def run(text="demo==1.2", offline=True):
        (tmp_path / "requirements.txt").write_text(text)
        return loop.triage(context(), "", directly, files=[tmp_path / "requirements.txt"], offline=offline)

    return run


def test_advisories_by_component_and_by_id(both_databases, store):
    record = osv_record("X-1", A, "Y-1", package="Demo.Kit")
    record["affected"][0]["ecosystem_specific"] = {"affects": {"functions": ["kit::parse"]}}
    gone = osv("X-3", package="demo-kit", ecosystem="Hex", withdrawn="2099-01-01T00:00:00Z")
    store.put([parse_osv(record), osv("X-2", B, package="demo_kit", ecosystem="npm"), gone, rejection(A)])
    (found,) = store.advisories_about(Component("demo-kit", each) for each in ("PyPI", "npm", "Hex"))
    assert (found.id, found.affected[0].imports[0].symbols) == ("X-1", ("kit::parse",))
    assert ids(store.advisories_named(["y-1", B.lower(), "X-3"])) == ["X-1", "X-2"]
    assert store.rejected([A, B]) == {A}


def test_an_advisory_leaves_the_id_that_it_no_longer_cites(store):
    store.put([osv("X-1", A, B)])
    store.put([osv("X-1", B, fixed="1.4")])
    store.put([osv("X-1", A, modified="2020-01-01T00:00:00Z")])
    assert store.entries([A]) == {}
    assert store.advisories_named(["X-1"])[0].affected[0].fixed_releases == ["1.4"]


def test_an_earlier_store_keeps_its_advisories_and_claims_no_ecosystem(both_databases, store, database_url):
    store.put([osv("X-1", A)])
    with store.database.write() as connection:
        connection.execute(sa.text("UPDATE knowledge_version SET version_num = '0001'"))
    with Store(store.folder, database_url) as reopened:
        assert (ids(reopened.advisories_named([A])), reopened.ecosystems()) == (["X-1"], set())


def test_what_an_earlier_release_synced_is_read_again_once(context, feeds, store):
    feeds.nvd = [nvd_item(A, modified=days_ago(5), configurations=[])]
    sync_nvd(context(), directly, days_ago(10))
    with store.database.write() as connection:
        cursor = json.loads(connection.scalar(sa.select(tables.state.c.value)))
        del cursor["parser"]
        connection.execute(tables.state.update().values(value=json.dumps(cursor)))
    feeds.nvd[0]["cve"]["affected"] = [{"affectedData": [{"product": "demo"}]}]
    assert [sync_nvd(context(), directly).fetched for _ in range(2)] == [1, 0]
    assert store.named("product", "demo") == [A]


def test_only_an_ingested_feed_makes_its_ecosystem_checked(ingest, feeds, scan):
    feeds.osv = [osv_record(GHSA, A)]
    ingest("other.json", [osv_record("X-1", ecosystem="npm"), osv_record("X-2", withdrawn="2099-01-01")])
    assert len(scan(offline=False).findings) == len(scan().findings) == 1
    report = scan("other==1.0")
    assert "PyPI dependencies were not checked" in report.summary and "No findings" not in report.summary
    assert report.not_scanned == ["other 1.0 (PyPI): no OSV advisories for PyPI have been ingested"]
    assert ingest("pypi.json", feeds.osv).ingested == 0
    report = scan("other==1.0")
    assert (report.summary.startswith("No findings"), report.not_scanned) == (True, [])


@pytest.mark.parametrize("text", ["", "# Nothing yet.\n--index-url https://example.test\n"])
def test_a_file_without_dependencies_is_reported(scan, text):
    report = scan(text)
    assert report.not_scanned == ["requirements.txt: lists no dependency"]
    assert "incomplete" in report.summary and "No findings" not in report.summary


@pytest.mark.parametrize("offline", [True, False])
@pytest.mark.parametrize(("aliases", "listed"), [([A], A), ([A, B], B)])
def test_a_live_advisory_outlasts_its_rejected_alias(store, feeds, scan, offline, aliases, listed):
    feeds.osv = [osv_record(GHSA, *aliases)]
    store.put([osv(GHSA, *aliases), rejection(A)])
    report = scan(offline=offline)
    assert ([each.cve for each in report.findings], report.rejected) == ([listed], [A])


def test_a_rejected_ids_own_record_does_not_stand(store, scan):
    store.put([osv(A), rejection(A)])
    assert scan().findings == []


def test_the_aliases_in_osvs_refusal_are_followed(context, feeds):
    feeds.osv = [osv_record(GHSA, A)]
    (finding,) = loop.triage(context(), A, directly).findings
    assert (finding.cve, finding.fixed_in) == (A, ["demo 1.3"])


def test_a_package_is_found_unless_it_is_listed_as_not_affected(store):
    entries = [
        {"product": "Demo OS", "packageName": name, "defaultStatus": name}
        for name in ("affected", "unaffected")
    ]
    store.put([parse_cve_record(cve_record(A, affected=entries))])
    assert [store.named("product", name) for name in ("affected", "demo os", "unaffected")] == [[A], [A], []]


def test_a_packages_directory_is_scanned(context, store, ingest, tmp_path):
    ingest("go.json", osv_record("X-1", A, package="a.test/kit", ecosystem="Go", fixed="1.3.0"))
    files = {"vendor/modules.txt": "# a.test/kit v1.2.0\na.test/kit\n", "web/yarn.lock": ""}
    package = make_package(tmp_path / "package", files).directory
    report = loop.triage(context(), "", directly, files=[package], offline=True)
    assert ([each.cve for each in report.findings], report.not_scanned) == (
        [A],
        ["web/yarn.lock is not read"],
    )
    with pytest.raises(InputError, match="holds no spec"):
        loop.triage(context(), "", directly, files=[store.folder], offline=True)
