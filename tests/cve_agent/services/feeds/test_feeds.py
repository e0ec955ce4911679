import gzip
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.feeds.cve_records import fetch_cve_record
from cve_agent.services.feeds.cvss import from_metric, from_vector
from cve_agent.services.feeds.dependencies import Dependency
from cve_agent.services.feeds.epss import fetch_all_epss, fetch_epss
from cve_agent.services.feeds.items import Skips
from cve_agent.services.feeds.kev import fetch_catalogue
from cve_agent.services.feeds.nvd import Nvd, parse_nvd
from cve_agent.services.feeds.osv import Osv, parse_osv
from tests.support.feeds import CRITICAL, Feeds, cve_record, kev_document, nvd_document, nvd_item, osv_record
from tests.support.server import Reply

CVE = "CVE-2099-0001"


@pytest.fixture
def feeds(server):
    return Feeds(server)


def test_nvd_record_keeps_references_and_ranges():
    url = "https://example.test/c/1"
    advisory = parse_nvd(
        nvd_item(CVE, product=r"a\:b", references=[{"url": url}, {"url": url, "tags": ["Patch"]}])
    )
    assert advisory.description == "Overflow in demo."
    assert [(reference.url, reference.tags) for reference in advisory.references] == [(url, ("patch",))]
    assert (advisory.affected[0].product, advisory.affected[0].ranges[0].fixed) == ("a:b", "1.3")
    assert advisory.published.tzinfo is UTC


@pytest.mark.parametrize(
    ("metrics", "expected"),
    [
        ({"ssvcV203": [{"source": "s"}]}, None),
        (
            {"cvssMetricV2": [{"cvssData": {"baseScore": 5, "accessVector": "ADJACENT_NETWORK"}}]},
            (5, "adjacent"),
        ),
        (
            {"cvssMetricV40": [{"cvssData": {"baseScore": 0, "vectorString": "CVSS:4.0/AV:P"}}]},
            (0, "physical"),
        ),
        (
            {
                "cvssMetricV31": [
                    {"cvssData": {"baseScore": 9}},
                    {"type": "Primary", "cvssData": {"baseScore": 4}},
                ]
            },
            (4, None),
        ),
        ({"cvssMetricV31": [{"cvssData": {"baseScore": 4}}, {"cvssData": {"baseScore": 9}}]}, (9, None)),
    ],
)
def test_nvd_scores(metrics, expected):
    cvss = parse_nvd(nvd_item(CVE, metrics=metrics)).cvss
    assert (cvss and (cvss.score, cvss.attack_vector)) == expected


def test_nvd_lookup_batches_and_skips_a_malformed_record(feeds):
    ids = [f"CVE-2099-{number:04}" for number in range(101)]
    feeds.nvd = [nvd_item(ids[0]), nvd_item(ids[1], published="soon"), nvd_item(ids[100])]
    assert [advisory.id for advisory in Nvd(feeds.settings).lookup(ids)] == [ids[0], ids[100]]


def test_nvd_search_takes_the_newest(feeds):
    feeds.nvd, feeds.nvd_page_size = [nvd_item(f"CVE-2099-000{number}") for number in range(5)], 2
    assert [found.id for found in Nvd(feeds.settings).search("demo")] == ["CVE-2099-0003", "CVE-2099-0004"]


@pytest.mark.parametrize(("key", "free_calls"), [(None, 5), ("k", 50)])
def test_nvd_waits_once_all_threads_have_used_up_the_rate_limit(feeds, monkeypatch, key, free_calls):
    def sleep(seconds):
        raise InterruptedError(seconds)

    feeds.nvd_key = key
    monkeypatch.setattr("pyrate_limiter.limiter.sleep", sleep)
    client = Nvd(feeds.settings.model_copy(update={"nvd_rate_seconds": 3000}), key)
    with ThreadPoolExecutor(8) as pool:
        calls = [pool.submit(client.lookup, [CVE]) for _ in range(free_calls + 3)]
    waits = [call.exception().args[0] for call in calls if call.exception()]
    assert len(feeds.server.seen("/nvd")) == free_calls
    assert waits == [pytest.approx(3000, rel=0.1)] * 3


@pytest.mark.parametrize(
    "reply",
    [Reply(403), Reply(503), Reply(body='{"vulnerabilities": ['), Reply(body=nvd_document([], total=3))],
)
def test_nvd_trouble_is_transient(feeds, reply):
    feeds.server.fail("/nvd", reply)
    with pytest.raises(CollectionError) as caught:
        Nvd(feeds.settings).lookup([CVE])
    assert caught.value.retryable


def test_a_bad_nvd_key_is_named_but_not_shown(feeds):
    with pytest.raises(CollectionError, match="NVD_API_KEY") as caught:
        Nvd(feeds.settings, "s3cret").lookup([CVE])
    assert not caught.value.retryable
    assert "s3cret" not in str(caught.value)


def test_kev_names_are_trimmed(feeds):
    assert fetch_catalogue(feeds.settings, Skips()).entries[0].affected[0].vendor == "Example"


@pytest.mark.parametrize("body", ["<html>Denied</html>", {}, [], kev_document([])])
def test_a_bad_kev_answer_is_a_failure_and_not_an_empty_catalogue(feeds, body):
    feeds.server.fail("/kev", Reply(body=body))
    with pytest.raises(CollectionError):
        fetch_catalogue(feeds.settings, Skips())


def test_epss_by_id_and_in_bulk(feeds):
    feeds.epss = {f"CVE-2099-{number:04}": number / 1000 for number in range(250)}
    for scores in (
        fetch_epss(feeds.settings, [*feeds.epss, "CVE-2098-0001"]),
        fetch_all_epss(feeds.settings),
    ):
        assert {score.cve: score.epss for score in scores} == feeds.epss


@pytest.mark.parametrize("body", [b"<html>", b"", gzip.compress(b"cve,epss,percentile\n" * 9, mtime=0)[:-9]])
def test_a_damaged_epss_file_is_refused(feeds, body):
    feeds.server.fail("csv", Reply(body=body))
    with pytest.raises(CollectionError, match="EPSS file"):
        fetch_all_epss(feeds.settings)


def test_osv_pages_each_query_on_its_own(feeds):
    feeds.osv, feeds.osv_page_size = [osv_record(f"GHSA-{number}") for number in range(3)], 2
    hit, *clean = (Dependency(ecosystem="PyPI", name="demo", version=f"1.{n}") for n in range(2, 1004))
    found = Osv(feeds.settings).affecting([*clean, hit])
    assert found == {hit: ["GHSA-0", "GHSA-1", "GHSA-2"], **{dependency: [] for dependency in clean}}
    assert [len(request.json()["queries"]) for request in feeds.server.requests] == [1000, 2, 1]


def test_osv_record_is_scored_from_its_vector(feeds):
    feeds.osv = [osv_record("GHSA-1", CVE, "GO-1", severity=[{"type": "CVSS_V3", "score": CRITICAL}])]
    advisory = Osv(feeds.settings).get("GHSA-1")
    assert (advisory.cves, advisory.cvss.score, advisory.cvss.attack_vector) == ((CVE,), 9.8, "network")
    assert Osv(feeds.settings).get("GHSA-2") is None


def test_osv_keeps_a_fix_per_branch_and_open_ranges():
    events = [{"introduced": "0"}, {"fixed": "a1"}, {"fixed": "b2"}, {"introduced": "c3"}]
    record = osv_record(CVE, affected=[{"ranges": [{"type": "GIT", "repo": "r", "events": events}]}])
    ranges = parse_osv(record).affected[0].ranges
    assert [(span.introduced, span.fixed) for span in ranges] == [(None, "a1"), (None, "b2"), ("c3", None)]
    assert {(span.kind, span.repo) for span in ranges} == {("git", "r")}


def test_cve_record_takes_a_score_from_another_container(feeds):
    versions = [
        {"version": "0", "lessThan": "b2", "status": "affected", "versionType": "git"},
        {"version": "2.0", "lessThan": "3.0", "status": "unaffected"},
    ]
    record = cve_record(
        CVE, affected=[{"vendor": "n/a", "product": "demo", "repo": "r", "versions": versions}]
    )
    record["containers"]["adp"] = [{"metrics": [{"other": {}}, {"cvssV3_1": {"baseScore": 7.5}}]}]
    feeds.cve_records = [record]
    advisory = fetch_cve_record(feeds.settings, CVE.lower())
    assert (advisory.cvss.score, advisory.affected[0].vendor) == (7.5, None)
    assert [(span.kind, span.fixed) for span in advisory.affected[0].ranges if span.fixed] == [("git", "b2")]
    assert fetch_cve_record(feeds.settings, "CVE-2099-0002") is None


def test_a_refusal_holds_for_nvds_next_question(feeds):
    feeds.nvd = [nvd_item(CVE)]
    feeds.throttle_nvd(Reply(429), 0.1)
    client = Nvd(feeds.settings.model_copy(update={"nvd_rate_seconds": 0.1}))
    with pytest.raises(CollectionError, match="throttling"):
        client.search("demo")
    assert len(client.lookup([CVE])) == 1


@pytest.mark.parametrize("more", ["/E:U", "/E:P/CR:L/MAV:P/MVC:N", "/E:X/S:P/AU:Y/U:Amber", "/E:U/"])
def test_a_cvss_4_vector_gives_its_base_score(more):
    vector = f"CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:H/VI:H/VA:H/SC:N/SI:N/SA:N{more}"
    for cvss in (from_vector(vector), from_metric({"vectorString": vector, "baseScore": 6.1})):
        assert (cvss.score, cvss.attack_vector) == (9.3, "network")
