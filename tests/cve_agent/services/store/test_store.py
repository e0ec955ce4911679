from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from cve_agent.base.errors import CollectionError
from cve_agent.base.scratch import data_dir
from cve_agent.decisions.verdicts import embargoed
from cve_agent.services.forges.fix import Adaptation, PatchRef
from cve_agent.services.store import tables
from cve_agent.services.store.rows import GroupBranch, StoredResult, Submission
from cve_agent.services.store.store import TicketStore


@pytest.fixture
def open_store(database_url, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    opened = []
    yield lambda tracker="jira": opened.append(TicketStore(tracker, database_url)) or opened[-1]
    for store in opened:
        store.database.close()


def stored(text="Text"):
    return StoredResult(
        result=embargoed("HUM-1").revised(summary=text),
        patches=[PatchRef("fix.patch", "0" * 64, None, text)],
        fingerprint="f",
        package_state=None,
        stored=datetime.now(UTC),
    )


def test_the_migrations_build_the_tables_that_the_code_uses(both_databases, open_store):
    with open_store().database.read() as connection:
        migrated = MigrationContext.configure(connection, opts={"version_table": "store_version"})
        assert (migrated.get_current_revision(), compare_metadata(migrated, tables.metadata)) == ("0003", [])


def test_rows_come_back_whole_and_only_to_their_tracker(both_databases, open_store):
    store, other, result = open_store(), open_store("demo"), stored("A NUL \0, and '; DROP TABLE x; --")
    store.keep_result("HUM-1", stored())
    store.keep_result("HUM-1", result)
    store.keep_branch("quill", GroupBranch(number=2, tickets=["HUM-1"]))
    store.keep_submission("b", Submission(number=3, content="c"))
    assert not other.forget("HUM-1")
    assert (other.queued(), other.branch("quill"), other.submission("b")) == (set(), None, None)
    again = open_store()
    assert (again.result("HUM-1"), again.branch("quill").number, again.submission("b").number) == (
        result,
        2,
        3,
    )


def test_a_persons_work_outlasts_results_but_not_an_embargo(both_databases, open_store):
    store, work = open_store(), Adaptation(b"\xff\r\n", "fix", "1.0", "a person", ("by hand",), None)
    store.keep_adaptation("HUM-1", work)
    store.keep_result("HUM-1", stored())
    assert (open_store().adaptation("HUM-1"), open_store("demo").adaptation("HUM-1")) == (work, None)
    store.forget("HUM-1")
    assert store.adaptation("HUM-1") is None


def test_a_store_without_the_table_for_it_is_migrated(both_databases, open_store):
    store, result = open_store(), stored()
    store.keep_result("HUM-1", result)
    with store.database.write() as connection:
        for table in set(tables.metadata.sorted_tables) - {
            tables.results,
            tables.branches,
            tables.submissions,
        }:
            table.drop(connection)
        connection.exec_driver_sql("UPDATE store_version SET version_num = '0001'")
    assert (open_store().result("HUM-1"), open_store().adaptation("HUM-1")) == (result, None)


def test_a_failure_stands_until_the_next_result(both_databases, open_store):
    store, result = open_store(), stored()
    store.keep_result("HUM-1", result)
    store.keep_failure("HUM-1", "passing")
    store.keep_failure("HUM-2", "lasting")
    assert (store.result("HUM-1"), store.result("HUM-2")) == (result, None)
    assert (store.failures(), open_store("demo").failures()) == ({"HUM-1": "passing", "HUM-2": "lasting"}, {})
    store.keep_result("HUM-1", result)
    assert store.forget("HUM-2") and store.failures() == {}


def test_first_users_at_once_lose_nothing(both_databases, open_store):
    keys = {f"HUM-{number}" for number in range(8)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: open_store().keep_result(key, stored()), keys))
    assert open_store().queued() == keys


def test_what_is_forgotten_leaves_the_file(open_store):
    store = open_store()
    for length in (5000, 10):
        store.keep_result("HUM-1", stored("undisclosed " * length))
    assert store.forget("HUM-1")
    assert not [path for path in data_dir("store").iterdir() if b"undisclosed" in path.read_bytes()]


def test_a_damaged_store_is_named_and_left_alone(open_store):
    path = data_dir("store") / "store.sqlite"
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(CollectionError, match=r"store\.sqlite cannot be used"):
        open_store()
    assert path.read_bytes() == b"not a database" * 100
