import gzip
import json
import sys

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.base.extras import MissingExtra
from cve_agent.triage.progress import Counts
from tests.support.feeds import (
    CRITICAL,
    cve_record,
    kev_document,
    kev_entry,
    nvd_document,
    nvd_item,
    osv_record,
    zipped,
)
from tests.support.knowledge import pdf
from tests.support.models import Ended, FakeGemini, FakeOpenAi
from tests.support.server import Reply

CVE, OTHER = "CVE-2099-0001", "CVE-2099-0002"
NOTICE = f"""Notice of 4 March 2026
{CVE}: Heap overflow in Quill, by Inkworks
It scores 7.5 and is fixed in 2.4. See https://example.test/fix
{OTHER}: Crash in Blotter on empty input
{CRITICAL}
"""
EXTRACTED = {
    "cve": CVE,
    "title": "Quill overflows",
    "description": "Quill overflows a heap buffer.",
    "vendor": "Inkworks",
    "product": "Quill",
    "fixed_version": "2.4",
    "cvss_score": 7.5,
    "published": "2026-03-04",
    "references": ["https://example.test/fix"],
}
NVD = json.dumps(nvd_document([nvd_item(f"CVE-2099-{number:04}") for number in range(600)])).encode()


def test_feed_files_load_without_the_model_and_only_once(both_databases, ingest, store, contents, server):
    files = {
        "nvd.json.gz": gzip.compress(json.dumps(nvd_document([nvd_item(CVE)])).encode()),
        "KEV.JSON": "\ufeff" + json.dumps(kev_document([kev_entry(CVE)]), indent=1).replace("\n", "\r\n"),
        "osv.zip": zipped({"a/1.json": json.dumps(osv_record("GO-2099-0001", CVE)), "a/._1.json": "\0"}),
        "cve.jsonl": json.dumps(cve_record(CVE)) + "\n\n",
        "epss.json": {"data": [{"cve": OTHER, "epss": "0.5", "percentile": "0.9"}]},
        "epss.csv.gz": gzip.compress(f"#model\r\nCVE, EPSS\r\n{CVE.lower()},0.25\r\n,\r\n".encode()),
    }
    model = FakeOpenAi(server, "unused")
    assert {ingest(*file, model) for file in files.items()} == {Counts(fetched=1, ingested=1)}
    before = contents()
    assert {ingest(*file, model) for file in files.items()} == {Counts(fetched=1, deduplicated=1)}
    assert contents() == before
    assert store.entries([CVE])[CVE].sources == ["nvd", "cve", "osv", "kev"]
    assert store.priorities([CVE])[CVE].epss == 0.25
    assert server.requests == []


def test_only_a_catalogue_says_that_other_cves_are_not_exploited(ingest, store):
    ingest("nvd.json", nvd_item(CVE))
    ingest("one.json", kev_entry(OTHER))
    assert store.priorities([CVE])[CVE].unknown == ["exploit_known"]
    ingest("all.json", kev_document([kev_entry(OTHER)]))
    assert store.priorities([CVE])[CVE].exploit_known == 0
    assert "from 2020-03-04" in store.kev_warning()


BAD_FILES = {
    "cut.json": (NVD[:-300], "damaged at line 1"),
    "cut.json.gz": (gzip.compress(NVD)[:-20], "not a whole .gz file"),
    "cut.zip": (zipped({"1.json": NVD})[:-9], "not a whole .zip file"),
    "empty.json": (b"", "no records"),
    "deep.json": (b"[" * 100_000, "ends early"),
    "wide.json": ("{}".encode("utf-16"), "save it as UTF-8"),
    "lock.json": (b'{"lockfileVersion": 3}', "use `triage`"),
    "kev.csv": (f"cveID,product\n{CVE},Demo\n".encode(), "neither EPSS's table"),
    "feed.txt": (NVD, "looks like JSON"),
    "wide.txt": (NOTICE.encode("utf-16"), "save it as UTF-8"),
    "none.txt": (b"Nothing to report.", "names no CVE id"),
    "scan.pdf": (pdf(None, None), "probably a scan; run OCR"),
    "cut.pdf": (pdf(NOTICE)[:300], "PDF is damaged"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_named_and_leaves_the_store_whole(ingest, contents, name):
    ingest("first.json", nvd_item(CVE, "Kept."))
    before = contents()
    with pytest.raises(CollectionError, match=BAD_FILES[name][1]):
        ingest(name, BAD_FILES[name][0])
    assert contents() == before


def test_a_file_that_breaks_after_its_first_batch_is_rolled_back(both_databases, ingest, contents):
    with pytest.raises(CollectionError):
        ingest("cut.json", NVD[:-300])
    assert not any(contents().values())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "\ufeff" + NOTICE.replace("\n", "\r\n").replace("CVE-2099-", "CVE\u20112099\u2011")),
        (
            "a.html",
            "<script>CVE-2099-0003</script><p>" + NOTICE.replace("\n", "<p>").replace("0001", "<b>0001</b>"),
        ),
        ("a.pdf", pdf(NOTICE, None)),
        ("a.log", NOTICE.replace(CVE, f"\x1b[1;31m{CVE}\x1b[0m")),
    ],
    ids=["text", "html", "pdf", "terminal"],
)
def test_without_a_model_each_cve_keeps_its_passage(ingest, store, name, content):
    assert ingest(name, content) == Counts(fetched=2, ingested=2)
    entries = store.entries([CVE, OTHER])
    assert entries[CVE].title == "Heap overflow in Quill, by Inkworks"
    assert "fixed in 2.4" in entries[CVE].description and "Blotter" not in entries[CVE].description
    assert (entries[CVE].facts.cvss, entries[OTHER].facts.cvss) == (None, 9.8)


@pytest.mark.parametrize("provider", [FakeGemini, FakeOpenAi])
def test_a_model_reads_a_document_once(ingest, store, server, contents, provider):
    ingest("a.txt", NOTICE)
    model = provider(server, {"vulnerabilities": [EXTRACTED]}, {"vulnerabilities": []})
    ingest("a.txt", NOTICE, model)
    [advisory] = store.entries([CVE])[CVE].advisories
    assert (advisory.title, advisory.cvss.score, advisory.published.day) == ("Quill overflows", 7.5, 4)
    assert advisory.affected[0].ranges[0].fixed == "2.4"
    before = contents()
    assert ingest("copy.txt", NOTICE.replace("\n", "\r\n"), model) == Counts(fetched=2, deduplicated=2)
    assert (contents(), len(model.bodies)) == (before, 1)


def test_what_the_document_does_not_say_is_dropped(ingest, store, server):
    invented = {
        "cvss_score": 0.1,
        "product": "Other",
        "published": "2099-01-01",
        "references": ["https://a.test"],
    }
    answer = {"vulnerabilities": [EXTRACTED | invented, EXTRACTED | {"cve": "CVE-2099-0003"}]}
    ingest("a.txt", NOTICE, FakeOpenAi(server, answer))
    entries = store.entries([CVE, OTHER, "CVE-2099-0003"])
    assert entries.keys() == {CVE, OTHER}
    [advisory] = entries[CVE].advisories
    assert (advisory.cvss, advisory.published, advisory.affected, advisory.references) == (None, None, (), ())


def test_the_third_retry_still_counts(ingest, store, server):
    model = FakeOpenAi(server, "Sorry.", Ended("cut_off", "{"), "[]", {"vulnerabilities": [EXTRACTED]})
    ingest("a.txt", NOTICE, model)
    assert store.entries([CVE])[CVE].title == "Quill overflows"
    assert "last answer was refused" in model.bodies[1]["messages"][0]["content"]


@pytest.mark.parametrize(
    "reply",
    [
        {"vulnerabilities": [EXTRACTED | {"cvss_score": "high"}, {"cve": "CVE-2099-0003", "title": "New"}]},
        "Here you are: " + json.dumps([EXTRACTED | {"cvss_score": 75}]) + " I hope that helps.",
        Ended("cut_off", json.dumps({"vulnerabilities": [EXTRACTED]}).partition('score": 7')[0]),
    ],
    ids=["bad field", "prose", "cut off"],
)
def test_after_three_retries_the_valid_fields_are_kept(ingest, store, server, reply):
    model = FakeOpenAi(server, reply)
    assert ingest("a.txt", NOTICE, model).ingested == 2
    assert len(model.bodies) == 4
    [advisory] = store.entries([CVE])[CVE].advisories
    assert (advisory.title, advisory.affected[0].product, advisory.cvss) == ("Quill overflows", "Quill", None)


def test_a_long_document_is_read_in_pieces_that_keep_a_cve_with_its_details(ingest, server):
    model = FakeOpenAi(server, {"vulnerabilities": []})
    sections = [f"CVE-2099-{n:04}\n" + "Words about it.\n" * 100 + f"End of {n}.\n" for n in range(12)]
    assert ingest("a.txt", "".join(sections), model).ingested == 12
    prompts = [model.prompt(index) for index in range(len(model.bodies))]
    assert len(prompts) > 2
    assert all(any(section in prompt for prompt in prompts) for section in sections)


def test_a_model_outage_stores_nothing(ingest, server, contents):
    with pytest.raises(CollectionError, match="503"):
        ingest("a.txt", NOTICE, FakeOpenAi(server, Reply(503)))
    assert not any(contents().values())


def test_a_document_about_an_embargoed_cve_is_not_sent_to_the_model(ingest, server):
    assert ingest("a.txt", NOTICE, FakeOpenAi(server, "unused"), embargoed=[OTHER.lower()]).ingested == 2
    assert server.requests == []


def test_a_pdf_without_the_extra_says_what_to_install(ingest, monkeypatch):
    monkeypatch.setitem(sys.modules, "pypdf", None)
    with pytest.raises(MissingExtra, match="reading PDF needs the triage extra"):
        ingest("a.pdf", pdf(NOTICE))
