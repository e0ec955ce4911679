import gzip
import json
import shutil

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.feeds.advisory_files import read_advisories
from tests.support.feeds import cve_record, nvd_document, nvd_item, osv_record

RECORD = json.dumps(osv_record("X-1"))
YAML = """\
id: X-2
modified: &day 2099-01-02T03:04:05Z
published: *day
withdrawn: null
summary: "null"
affected:
- package: {name: demo, ecosystem: PyPI}
  ranges:
  - type: ECOSYSTEM
    events:
    - introduced: 0
    - fixed: 1.20
  versions: [1.10, 010]
---
"""
DOUBLING = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


@pytest.mark.parametrize("is_zipped", [False, True])
def test_a_database_is_read_at_any_depth_without_its_other_files(tmp_path, is_zipped):
    files = {
        "a/b/X-1.json": RECORD,
        "a/c/X-2.yml": YAML,
        "cve.JSON": json.dumps(cve_record("CVE-2099-0001")),
        "nvd.json.gz": gzip.compress(json.dumps(nvd_document([nvd_item("CVE-2099-0002")])).encode()),
        "quiet.json": json.dumps(nvd_document([])),
        "README.md": "{",
        ".ci/build.yml": "{",
        "index/all.json": json.dumps([{"id": "X-1", "modified": "2099-01-01T00:00:00Z", "aliases": []}]),
        "index/paths.json": json.dumps([{"path": "demo", "vulns": [{"id": "X-1"}]}]),
    }
    path = write(tmp_path / "db", files)
    if is_zipped:
        shutil.make_archive(path, "zip", path)
    found = read_advisories(path.with_suffix(".zip" * is_zipped))
    assert sorted(each.id for each in found) == ["CVE-2099-0001", "CVE-2099-0002", "X-1", "X-2"]


def test_yaml_keeps_what_looks_like_a_number(tmp_path):
    (advisory,) = read_advisories(write(tmp_path, {"x.yaml": YAML}) / "x.yaml")
    (entry,) = advisory.affected
    assert (entry.versions, entry.fixed_releases, entry.ranges[0].introduced) == (
        ("1.10", "010"),
        ["1.20"],
        None,
    )
    assert (advisory.published.year, advisory.withdrawn, advisory.title) == (2099, False, "null")


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        ("cut.json", RECORD[:-9], "ends early"),
        ("empty.json", "", "no records"),
        ("nameless.json", RECORD.replace('"id"', '"di"'), "without an id"),
        ("package.json", RECORD.replace('"name"', '"nam"'), "'name' is missing"),
        ("mixed.json", f"[{RECORD}, 7]", "is not an NVD"),
        ("shape.json", RECORD.replace('"events"', '"event"'), "'events' is missing"),
        ("cut.json.gz", gzip.compress(RECORD.encode())[:-9], "not a whole .gz"),
        ("cut.yaml", YAML[: YAML.index("PyPI")], "damaged at line"),
        ("twice.yaml", YAML.replace("---", "affected: []"), "is repeated"),
        ("loop.yaml", "id: &a [*a]", "no anchor"),
        ("doubling.yaml", DOUBLING, "aliases repeat"),
        ("deep.yaml", "[" * 300, "nested too deeply"),
    ],
    ids=lambda value: value if "." in str(value) and len(value) < 16 else "",
)
def test_a_damaged_advisory_in_a_folder_is_named(tmp_path, name, text, reason):
    write(tmp_path, {"good.json": RECORD, f"sub/{name}": text})
    with pytest.raises(CollectionError, match=f"sub/{name}[:,] .*{reason}"):
        list(read_advisories(tmp_path))


@pytest.mark.parametrize(
    ("name", "reason"),
    [("", "no advisories"), ("other.json", "is not an NVD"), ("gone.json", "cannot be read")],
)
def test_a_path_without_advisories_is_refused(tmp_path, name, reason):
    with pytest.raises(CollectionError, match=reason):
        list(read_advisories(write(tmp_path, {"other.json": '{"name": "demo"}'}) / name))
