from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from pydantic import SecretStr

from cve_agent.base import database
from cve_agent.base.errors import CollectionError, InputError
from cve_agent.services.feeds.cve_records import parse_cve_record
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.triage import tables
from cve_agent.triage.lookup import priorities
from cve_agent.triage.settings import DATABASE_FILE, TriageSettings
from cve_agent.triage.store import Store
from tests.support.feeds import CRITICAL, cve_record, days_ago, nvd_item, osv_record
from tests.support.postgres import free_port

CVE = "CVE-2099-0001"


def test_the_migrations_build_the_tables_that_the_code_uses(both_databases, store):
    config = Config()
    config.set_main_option("script_location", "cve_agent.base:migrations")
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(tables.SCHEMA.migrations))
    assert ScriptDirectory.from_config(config).get_heads() == [tables.SCHEMA.revision]
    options = {
        "version_table": "knowledge_version",
        "include_name": lambda name, *_: "words" not in (name or ""),
    }
    with store.database.read() as connection:
        migrated = MigrationContext.configure(connection, opts=options)
        assert migrated.get_current_revision() == tables.SCHEMA.revision
        assert compare_metadata(migrated, tables.metadata) == []


def test_a_store_of_a_newer_release_is_refused_and_kept(both_databases, store, database_url):
    store.put([parse_nvd(nvd_item(CVE))])
    with store.database.write() as connection:
        connection.execute(sa.text("UPDATE knowledge_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer release"):
        Store(store.folder, database_url)
    assert CVE in store.entries([CVE])


def test_several_first_users_and_writers_lose_nothing(both_databases, tmp_path, database_url):
    cves = [f"CVE-2099-{number:04}" for number in range(12)]

    def write(cve):
        with Store(tmp_path / "data", database_url) as own:
            own.put([parse_nvd(nvd_item(cve)), parse_osv(osv_record(f"GO-{cve[4:]}", CVE))])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, cves))
    with Store(tmp_path / "data", database_url) as store:
        assert store.entries(cves).keys() == set(cves)
        assert len(store.entries([CVE])[CVE].advisories) == 1 + len(cves)


def test_an_older_copy_never_replaces_a_newer_one(both_databases, store):
    old, new = (parse_nvd(nvd_item(CVE, score=score, modified=days_ago(9 - score))) for score in (2, 8))
    assert [store.put([item]).ingested for item in (old, new, new, old)] == [1, 1, 0, 0]
    assert store.priorities([CVE])[CVE].cvss_normalised == 0.8


def test_the_score_comes_from_nvd_then_the_cve_record_then_osv(both_databases, store):
    arrivals = [
        parse_nvd(nvd_item(CVE, score=None)),
        parse_osv(osv_record("GO-2099-0001", CVE, severity=[{"type": "CVSS_V3", "score": CRITICAL}])),
        parse_cve_record(cve_record(CVE, metrics=[{"cvssV3_1": {"baseScore": 7.0}}])),
        parse_nvd(nvd_item(CVE, score=4.0)),
    ]
    scores = []
    for advisory in arrivals:
        store.put([advisory])
        scores.append(store.entries([CVE])[CVE].facts.cvss)
    assert scores == [None, 9.8, 7.0, 4.0]


def test_a_notice_about_several_cves_scores_none_of_them(store):
    severity = [{"type": "CVSS_V3", "score": CRITICAL}]
    store.put([parse_osv(osv_record("DEMO-1", CVE, "CVE-2099-0002", severity=severity))])
    assert "cvss_normalised" in store.priorities([CVE])[CVE].unknown


def test_an_advisory_that_gains_a_cve_id_moves_to_it(both_databases, store):
    store.put([parse_osv(osv_record("GO-2099-0001"))])
    assert store.aliased("go-2099-0001") == ["GO-2099-0001"]
    store.put([parse_osv(osv_record("GO-2099-0001", CVE))])
    assert store.aliased("go-2099-0001") == [CVE]
    assert store.entries(["GO-2099-0001"]) == {}


def test_text_that_a_database_cannot_hold_is_still_stored(both_databases, store):
    store.put([parse_nvd(nvd_item(CVE, "A \0 byte, 100% 'quoted' \U0001f41b"))])
    assert store.entries([CVE])[CVE].description == "A \0 byte, 100% 'quoted' \U0001f41b"


@pytest.mark.parametrize("url", ["mysql://u:hunter2@h/d", "hunter2", "postgresql://u:a@hunter2@h/d"])
def test_a_bad_url_is_refused_without_showing_it(tmp_path, url):
    with pytest.raises(InputError, match="must look like") as refusal:
        Store(tmp_path, SecretStr(url))
    assert "hunter2" not in str(refusal.value)


def test_a_database_that_is_down_is_named_without_its_password(tmp_path):
    with pytest.raises(CollectionError, match="TRIAGE_DATABASE_URL cannot be used") as failure:
        Store(tmp_path, SecretStr(f"postgresql://u:hunter2@127.0.0.1:{free_port()}/d"))
    assert "hunter2" not in str(failure.value)


def test_a_sweep_gets_priorities_from_the_store_alone(both_databases, store, database_url, monkeypatch):
    store.put([parse_nvd(nvd_item(CVE, age=0))])
    monkeypatch.setattr("requests.Session.request", lambda *_, **__: pytest.fail("a request was made"))
    found = priorities(
        [CVE.lower(), "CVE-2099-0002"], TriageSettings(data_dir=store.folder), None, database_url
    )
    assert list(found) == [CVE]
    assert found[CVE].priority == pytest.approx(0.98 * 0.4 + 0.5 * 0.3 + 0.2 + 0.1)
    assert found[CVE].unknown == ["exploit_known"]


def test_a_sweep_goes_on_without_a_store_or_with_a_damaged_one(tmp_path):
    settings = TriageSettings(data_dir=tmp_path / "data")
    assert priorities([CVE], settings) == {}
    assert not settings.data_dir.exists()
    settings.data_dir.mkdir()
    (settings.data_dir / DATABASE_FILE).write_bytes(b"not a database" * 100)
    assert priorities([CVE], settings) == {}


@pytest.mark.parametrize("is_interrupted", [False, True])
def test_a_writer_says_that_it_waits_and_can_be_stopped(both_databases, store, monkeypatch, is_interrupted):
    said = []

    def warn(message, *_):
        said.append(message)
        if is_interrupted:
            raise KeyboardInterrupt
        other.close()

    monkeypatch.setattr(database, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(database.log, "warning", warn)
    with ExitStack() as other:
        other.enter_context(store.writing())
        with pytest.raises(KeyboardInterrupt) if is_interrupted else nullcontext():
            store.put([parse_nvd(nvd_item(CVE))])
    assert (len(said), bool(store.entries([CVE]))) == (1, not is_interrupted)
