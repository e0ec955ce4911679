"""Feeds as they are distributed, with odd records in them, and KEV's withdrawals."""

import bz2
import gzip
import io
import json
import lzma
import tarfile

import pytest
import yaml
import zstandard

from cve_agent.base.errors import CollectionError
from cve_agent.services.feeds import unpacking
from cve_agent.services.feeds.items import MAX_LISTED
from cve_agent.triage.ingest.files import ingest_file
from cve_agent.triage.progress import Counts
from cve_agent.triage.sync import sync_kev
from cve_agent.triage.update import attempt
from tests.support.feeds import (
    cve_record,
    days_ago,
    kev_document,
    kev_entry,
    nvd_document,
    nvd_item,
    osv_record,
    zipped,
)
from tests.support.knowledge import directly
from tests.support.server import Reply

A, B, C = "CVE-2099-0001", "CVE-2099-0002", "CVE-2099-0003"
RECORD = json.dumps(cve_record(A)).encode()
LINES = b"".join(json.dumps(osv_record(f"X-{number}")).encode() + b"\n" for number in range(3))
COMPRESSIONS = {"gz": gzip.compress, "xz": lzma.compress, "bz2": bz2.compress, "zst": zstandard.compress}


def tarred(members):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as writer:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            writer.addfile(member, io.BytesIO(content))
    return archive.getvalue()


@pytest.mark.parametrize("suffix", COMPRESSIONS)
def test_a_compressed_file_loads_only_if_it_is_whole(ingest, contents, suffix):
    packed = COMPRESSIONS[suffix](LINES) * 2
    with pytest.raises(CollectionError, match=f"not a whole .{suffix} file"):
        ingest(f"osv.jsonl.{suffix}", packed[:-3])
    assert not any(contents().values())
    assert ingest(f"osv.jsonl.{suffix}", packed) == Counts(fetched=6, ingested=3, deduplicated=3)


def test_archives_within_archives(ingest):
    inner = zipped({f"cves/{A}.json": RECORD, "cves/deltaLog.json": '[{"new": []}, {"new": []}]'})
    assert ingest("all.zip.zip", zipped({"cves.zip": inner})) == Counts(fetched=1, ingested=1)
    assert ingest("all.tar.xz", lzma.compress(tarred({"./cves.zip": inner}))).fetched == 1
    with pytest.raises(CollectionError, match="not a whole"):
        ingest("cut.tar", tarred({"a.json": RECORD, "b.json": RECORD})[:1024])
    for _ in range(unpacking.MAX_NESTING):
        inner = zipped({"in.zip": inner})
    with pytest.raises(CollectionError, match="limit of 3 archives"):
        ingest("deep.zip", inner)


def test_the_limit_on_unpacked_size_is_for_all_members_together(ingest, monkeypatch):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 100_000)
    member = gzip.compress(RECORD + b" " * 40_000)
    with pytest.raises(CollectionError, match="unpacks to more than the limit"):
        ingest("a.zip", zipped({"in.zip": zipped({f"{number}.json.gz": member for number in range(3)})}))


def test_a_checkout_loads_without_its_damaged_files(context, store, tmp_path):
    files = {
        f"cves/{A}.json": RECORD,
        f"cves/{B}.json": b"null",
        "cves/cut.jsonl": LINES[:-9],
        "cves/delta.json": b'{"numberOfChanges": 0}',
        "modified_id.csv": b"2099-01-01,X-1\n",
        ".git/a.json": b"{",
        "README.md": C.encode(),
    }
    for name, content in files.items():
        (tmp_path / "list" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "list" / name).write_bytes(content)
    outcome = attempt("list", lambda: ingest_file(context(), tmp_path / "list", directly))
    assert [each.place for each in outcome.skipped_records] == [f"cves/{B}.json", "cves/cut.jsonl"]
    assert outcome.error.startswith("2 of its files cannot be read")
    assert list(store.entries([A, B, C, "X-0"])) == [A]


def test_a_member_with_a_wrong_checksum_is_not_used(ingest, store):
    counts = ingest("a.zip", zipped({"1.jsonl": LINES, "2.json": RECORD}).replace(b"X-1", b"X-7"))
    assert (counts.ingested, counts.damaged_files, store.entries(["X-0"])) == (1, 1, {})


ODD = {
    "type": osv_record("X-1", affected="all"),
    "half a character": osv_record("X-1", package="a\udc00"),
    "nul in an id": osv_record("X\0-1"),
    "long id": osv_record("X" * 5000),
    "far date": osv_record("X-1", modified="9999-12-31T00:00:00Z"),
    "no date": nvd_item(B, published="0000-00-00"),
    "nan": nvd_item(B, score=float("nan")),
    "huge number": nvd_item(B, score=10**400),
    "vector": cve_record(B, metrics=[{"cvssV3_1": {"baseScore": 1, "vectorString": "\ud800"}}]),
    "epss": {"cve": B, "epss": float("inf")},
    "no object": None,
}


def test_odd_records_lose_nothing_else(both_databases, ingest):
    records = [osv_record("X-0"), *ODD.values(), nvd_item(A, "A \0 byte.")]
    files = {
        "a.json": json.dumps(nvd_document(records)),
        "a.jsonl": "\n".join(map(json.dumps, records)),
        "list.yaml": yaml.dump(records),
        "documents.yaml": yaml.dump_all(record or 7 for record in records),
    }
    for name, text in files.items():
        counts = ingest(name, text)
        assert (name, counts.fetched, counts.skipped) == (name, 2, len(ODD))
        assert json.loads(counts.model_dump_json())["skipped_records"][0]["id"] == "X-1"


@pytest.mark.parametrize("line", [b'{"id": "X-9", "summ', b"<html>", b'{"id": "\xff"}', b'{"id": "\0"}'])
def test_a_damaged_line_is_an_odd_record(ingest, line):
    counts = ingest("a.jsonl", LINES + line + b"\n" + RECORD)
    assert (counts.ingested, [each.place for each in counts.skipped_records]) == (4, ["a.jsonl, line 4"])


def test_the_list_of_odd_records_is_bounded(ingest):
    counts = ingest("a.csv", "cve,epss\n" + f'{A},high\n{A}\n"{A},1\n' * MAX_LISTED + f"{B},0.5")
    assert (counts.ingested, counts.skipped, len(counts.skipped_records)) == (1, 3 * MAX_LISTED, MAX_LISTED)


HEAD = "cveID,vendorProject,product,dateAdded,shortDescription,dueDate,cwes"


@pytest.mark.parametrize(
    "content",
    [
        f'{HEAD}\n{A},Example,Demo,2022-03-04,"Two\nlines",2022-03-25,"CWE-1, CWE-2"\n',
        f'\ufeff{HEAD}\r\n{A},Example,Demo,3/4/2022,Text,3/25/2022,"CWE-1, CWE-2"\r\n,,,,,,\r\n',
        f"sep=;\n{HEAD}\n{A},Example,Demo,04/03/22,Caf\xe9,25/03/22,CWE-1 CWE-2".replace(",", ";").encode(
            "cp1252"
        ),
        f"```csv\n{HEAD}\n{A},Example,Demo,44624,Text,44645,CWE-1 CWE-2\n```",
    ],
    ids=["published", "month first", "day first", "serial"],
)
def test_kevs_table(ingest, store, content):
    assert ingest("kev.csv", content) == Counts(fetched=1, ingested=1)
    [entry] = store.entries([A])[A].advisories
    assert (str(entry.exploited_since.date()), entry.cwes) == ("2022-03-04", ("CWE-1", "CWE-2"))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("3/4/2022,Text,3/5/2022,\n", "line 2 .* two ways"),
        ('2022-03-04,"Te', "ends early"),
        ("2022", "early"),
    ],
)
def test_a_table_that_is_ambiguous_or_cut_is_refused(ingest, row, reason):
    with pytest.raises(CollectionError, match=reason):
        ingest("kev.csv", f"{HEAD}\n{A},Example,Demo,{row}")


def catalogue(age, *entries, **more):
    return kev_document([kev_entry(B), *entries], days_ago(age)) | more


CATALOGUES = {
    "newer": (catalogue(1), 0),
    "newer with another odd entry": (catalogue(1, kev_entry(C, added="soon")), 0),
    "older": (catalogue(9), 1),
    "undated": (catalogue(1, dateReleased=None), 1),
    "uncounted": (catalogue(1, count=None), 1),
    "odd": (catalogue(1, kev_entry(A, added="soon")), 1),
    "nameless": (catalogue(1, {"product": "Demo"}), 1),
}


@pytest.mark.parametrize("is_fetched", [False, True])
@pytest.mark.parametrize("name", CATALOGUES)
def test_only_a_newer_whole_catalogue_withdraws(ingest, context, server, store, name, is_fetched):
    document, exploited = CATALOGUES[name]
    ingest("nvd.json", nvd_item(A, cisaExploitAdd="2020-03-04"))
    ingest("first.json", catalogue(5, kev_entry(A)))
    if is_fetched:
        server.fail("/kev", Reply(body=document))
        sync_kev(context())
    else:
        ingest("next.json", document)
    assert [store.priorities([cve])[cve].exploit_known for cve in (A, B)] == [exploited, 1]


def test_a_part_withdraws_nothing_and_an_older_catalogue_brings_nothing_back(ingest, store):
    many = [kev_entry(f"CVE-2098-{number:04}") for number in range(60)]
    ingest("first.json", catalogue(5, kev_entry(A), *many))
    ingest("page.json", catalogue(4, *many, count=62))
    ingest("selection.json", catalogue(3))
    ingest("table.csv", f"cveID,dateAdded\n{B},2020-03-04\n")
    assert A in store.entries([A])
    ingest("next.json", catalogue(2, *many))
    ingest("first.json", catalogue(5, kev_entry(A), *many))
    assert store.entries([A]) == {}


@pytest.mark.parametrize(
    ("kept", "last_added", "stays"),
    [(30, "2020-04-01", False), (30, "2020-03-04", True), (15, "2020-04-01", True)],
)
def test_a_table_withdraws_if_it_has_a_later_entry_and_lacks_few(ingest, store, kept, last_added, stays):
    rows = [f"CVE-2098-{number:04},2020-03-04" for number in range(30)]
    ingest("first.csv", "\n".join(["cveID,dateAdded", f"{A},2020-03-04", *rows]))
    ingest("next.csv", "\n".join(["cveID,dateAdded", f"{B},{last_added}", *rows[:kept]]))
    assert (A in store.entries([A])) == stays


def test_a_cve_whose_kev_entry_is_odd_is_not_called_unexploited(ingest, store):
    ingest("nvd.json", nvd_item(A))
    ingest("kev.json", catalogue(1, kev_entry(A, added="soon")))
    assert store.priorities([A])[A].unknown == ["exploit_known"]
