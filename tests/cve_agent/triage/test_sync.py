import gzip
import json
import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

import pytest

from cve_agent.base.errors import CollectionError, InputError
from cve_agent.base.retry import RetrySettings
from cve_agent.services.feeds.nvd import MAX_WINDOW
from cve_agent.triage.progress import Counts
from cve_agent.triage.sync import FIRST_CVE, has_all_of_nvd, start_of, sync_epss, sync_kev, sync_nvd
from tests.support.feeds import days_ago, kev_entry, nvd_document, nvd_item
from tests.support.knowledge import directly
from tests.support.server import DROP, Reply

SINCE = days_ago(300).replace(microsecond=0)
TICK = timedelta(milliseconds=1)
_SYNC = """
import sys
from datetime import datetime
from pathlib import Path
from cve_agent.base.credentials import Credentials
from cve_agent.settings import Settings
from cve_agent.triage.context import Context
from tests.support.knowledge import directly
from cve_agent.triage.store import Store
from cve_agent.triage.sync import sync_nvd

store = Store(Path(sys.argv[1]), Credentials().triage_database_url)
settings = Settings.model_validate_json(f'{{"feeds": {sys.argv[2]}}}')
context = Context(settings.triage, settings.feeds, store)
sync_nvd(context, directly, datetime.fromisoformat(sys.argv[3]))
"""


def publish(feeds, moments):
    cves = [f"CVE-2099-{number:04}" for number, _ in enumerate(moments, len(feeds.nvd))]
    feeds.nvd += [nvd_item(cve, modified=moment) for cve, moment in zip(cves, moments, strict=True)]
    return cves


def windows(server):
    return [
        tuple(datetime.fromisoformat(request.query[f"lastMod{edge}Date"]) for edge in ("Start", "End"))
        for request in server.seen("/nvd")
    ]


def test_records_on_and_beside_each_window_edge_are_read(both_databases, context, feeds, server, store):
    edges = [SINCE + count * MAX_WINDOW + step * TICK for count in range(3) for step in (-1, 0, 1)]
    too_old, *cves = publish(feeds, edges)
    counts = sync_nvd(context(), directly, SINCE)
    assert store.entries([too_old, *cves]).keys() == set(cves)
    # The two records on a shared edge arrive twice.
    assert counts == Counts(fetched=10, ingested=8, deduplicated=2)
    asked = windows(server)
    assert [end - start for start, end in asked[:2]] == [timedelta(days=120)] * 2
    assert len(asked) == 3
    assert all(before[1] == after[0] for before, after in pairwise(asked))


@pytest.mark.parametrize(("records", "calls"), [(0, 1), (3, 1), (4, 2), (6, 2)])
def test_pages_end_at_the_total(context, feeds, server, records, calls):
    feeds.nvd_page_size = 3
    publish(feeds, [days_ago(5)] * records)
    assert sync_nvd(context(), directly, days_ago(10)).ingested == records
    assert len(server.requests) == calls


def test_a_later_sync_reads_only_what_changed(context, feeds, server, store):
    cve, _ = publish(feeds, [days_ago(200), days_ago(20)])
    sync_nvd(context(), directly, SINCE)
    server.requests.clear()
    # NVD shows this change late: it is dated before the first sync ended.
    feeds.nvd[0] = nvd_item(cve, modified=days_ago(0.01), vulnStatus="Rejected")
    assert sync_nvd(context(), directly, SINCE) == Counts(fetched=1, ingested=1)
    assert len(server.requests) == 1
    assert store.entries([cve])[cve].withdrawn


def test_all_of_nvd_is_held_only_after_a_sync_from_the_start(context, feeds, store):
    [cve] = publish(feeds, [datetime(2003, 1, 1, tzinfo=UTC)])
    sync_nvd(context(), directly, SINCE)
    assert not has_all_of_nvd(store) and not store.entries([cve])
    shares = []
    sync_nvd(context(), directly, start_of(date(1970, 1, 1)), lambda _, share: shares.append(share))
    assert has_all_of_nvd(store) and store.entries([cve])
    assert shares == sorted(shares) and shares[0] < 0.1 and shares[-1] == 1


def test_the_start_is_a_day_between_the_first_cve_and_today():
    assert start_of(date(1, 1, 1)) == FIRST_CVE
    with pytest.raises(InputError, match="not begun"):
        start_of(days_ago(-2).date())


def test_a_killed_sync_goes_on_at_the_page_it_was_reading(
    both_databases, context, feeds, server, store, database_url
):
    feeds.nvd_page_size = 2
    cves = publish(feeds, [days_ago(250)] * 3 + [days_ago(100)] * 5 + [days_ago(5)])
    server.fail("/nvd", *[server.answer] * 3, lambda _: child.kill() or DROP)
    arguments = [store.folder, context().feeds.model_dump_json(), SINCE.isoformat()]
    url = database_url.get_secret_value() if database_url else ""
    child = subprocess.Popen(
        [sys.executable, "-c", _SYNC, *arguments], env=os.environ | {"TRIAGE_DATABASE_URL": url}
    )
    assert child.wait() == -9
    assert store.entries(cves).keys() == set(cves[:5])
    unanswered = server.requests[-1].target
    server.requests.clear()
    assert sync_nvd(context(), directly) == Counts(fetched=4, ingested=4)
    assert server.requests[0].target == unanswered
    assert store.entries(cves).keys() == set(cves)


def test_a_page_that_is_not_stored_is_not_counted_as_read(both_databases, context, feeds, store, monkeypatch):
    cves = publish(feeds, [days_ago(250)])
    with monkeypatch.context() as patch:
        patch.setattr("cve_agent.triage.writer.Writer._index", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            sync_nvd(context(), directly, SINCE)
    assert store.entries(cves) == {}
    assert sync_nvd(context(), directly, SINCE).ingested == 1


def test_no_record_is_skipped_when_earlier_ones_leave_the_window(context, feeds, server, store):
    feeds.nvd_page_size = 2
    cves = publish(feeds, [days_ago(250)] * 6)

    def change_the_first(request):
        feeds.nvd[0] = nvd_item(cves[0], modified=days_ago(1))
        return server.answer(request)

    server.fail("startIndex=2", change_the_first)
    sync_nvd(context(), directly, SINCE)
    assert store.entries(cves).keys() == set(cves)


def test_kev_follows_the_catalogue_both_ways(both_databases, context, feeds, store):
    cves = publish(feeds, [days_ago(5)] * 2)
    sync_nvd(context(), directly, SINCE)

    def exploited():
        return [store.priorities(cves)[cve].exploit_known for cve in cves]

    assert exploited() == [0.5, 0.5]
    for listed, expected in zip(cves, ([1, 0], [0, 1]), strict=True):
        feeds.kev = [kev_entry(listed)]
        sync_kev(context())
        assert exploited() == expected


def test_epss_scores_are_replaced(both_databases, context, feeds, store):
    cve, other = publish(feeds, [days_ago(5)] * 2)
    sync_nvd(context(), directly, SINCE)
    feeds.epss = {cve: 0.1, other: 0.2}
    sync_epss(context())
    feeds.epss[cve] = 0.9
    assert sync_epss(context()) == Counts(fetched=2, ingested=1, deduplicated=1)
    assert store.priorities([cve])[cve].epss == 0.9


@pytest.mark.parametrize(
    "reply",
    [
        Reply(503),
        DROP,
        Reply(body="<html>Maintenance</html>"),
        Reply(body=gzip.compress(b"cve,epss\n" + b"CVE-2099-0000,0.5\n" * 600 + b"CVE-2099-00")),
    ],
)
def test_an_outage_leaves_the_store_as_it_was(context, feeds, server, contents, reply):
    [cve] = publish(feeds, [days_ago(5)])
    feeds.epss = {cve: 0.1}
    syncs = [sync_kev, sync_epss, lambda context: sync_nvd(context, directly, SINCE)]
    for sync in syncs:
        sync(context())
    before = contents()
    server.route("GET", ".*", reply)
    for sync in syncs:
        with pytest.raises(CollectionError):
            sync(context())
    assert contents() == before


def retried(_, work):
    return RetrySettings(attempts=6, first_delay=0, max_delay=0).call(work)


@pytest.mark.parametrize("reply", [Reply(429), Reply(429, headers={"Retry-After": "0"}), Reply(403)])
def test_a_throttled_sync_waits_out_the_period(context, feeds, server, reply):
    publish(feeds, [days_ago(5)])
    feeds.settings = feeds.settings.model_copy(update={"nvd_rate_seconds": 0.1})
    feeds.throttle_nvd(reply, 0.1)
    assert sync_nvd(context(), retried, days_ago(10)).ingested == 1
    assert len(server.requests) == 2


def test_a_sync_outlasts_cloudflares_errors(context, feeds, server):
    publish(feeds, [days_ago(5)])
    server.fail("/nvd", *(Reply(status, "<html>") for status in range(520, 525)))
    assert sync_nvd(context(), retried, days_ago(10)).ingested == 1


def test_odd_records_are_reported_and_the_rest_is_synced(context, feeds, server):
    page = json.dumps(nvd_document([nvd_item("CVE-2099-0001", "\ud800"), 7, nvd_item("CVE-2099-0002")]))
    server.fail("/nvd", Reply(body=page.replace(" 7,", f" {'7' * 5000},")))
    feeds.kev.append(kev_entry("CVE-2099-0003", added="soon"))
    feeds.epss = {"CVE-2099-0004": "NaN", "CVE-2099-0005": 0.5}
    counts = sync_nvd(context(), directly, days_ago(10)) + sync_kev(context()) + sync_epss(context())
    assert (counts.ingested, counts.skipped) == (3, 4)
    assert [each.id or each.place for each in counts.skipped_records] == [
        "CVE-2099-0001",
        "NVD's page from 0, record 2",
        "CVE-2099-0003",
        "CVE-2099-0004",
    ]
