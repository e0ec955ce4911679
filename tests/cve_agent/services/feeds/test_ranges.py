import pytest

from cve_agent.base.versions import Range
from cve_agent.services.feeds.advisory import Affected
from cve_agent.services.feeds.cve_affected import parse_affected
from cve_agent.services.feeds.nvd import parse_nvd
from cve_agent.services.feeds.osv import parse_osv
from cve_agent.services.feeds.ranges import fixed_after, holds, spans
from tests.support.feeds import nvd_item, osv_record

CVE, OTHER = "CVE-2099-0001", "CVE-2099-0002"
EVENTS = {"i": "introduced", "f": "fixed", "a": "last_affected", "l": "limit"}
MARKS = {True: "+", False: "-", None: "?"}
PSEUDO = "0.0.0-20990102030405-0123456789ab"


def events(text, kind="ECOSYSTEM"):
    """`i1 f2 | i3` is two ranges."""
    return [
        {"type": kind, "events": [{EVENTS[word[0]]: word[1:]} for word in part.split()]}
        for part in text.split("|")
    ]


def osv(text, ecosystem="npm", kind="ECOSYSTEM", **more):
    entry = {"package": {"name": "demo", "ecosystem": ecosystem}, "ranges": events(text, kind), **more}
    return parse_osv(osv_record("X-1", affected=[entry])).affected[0]


def cve(*versions, default="unaffected", **more):
    items = [{"version": each} if isinstance(each, str) else each for each in versions]
    listed = [{"status": "affected", **item} for item in items]
    return parse_affected({"product": "demo", "defaultStatus": default, "versions": listed, **more})


def between(start, end, status="affected", key="lessThan", **changes):
    listed = [{"at": at, "status": new} for new, points in changes.items() for at in points]
    return {"version": start, key: end, "status": status, "versionType": "semver", "changes": listed}


def answers(entry, expected):
    """`+1 -2 ?3`: in a range, outside all, cannot be told."""
    versions = (word[1:] for word in expected.split())
    return " ".join(MARKS[holds(entry, each, entry.ecosystem or "npm")] + each for each in versions)


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (osv("f1.10.0 i1.12.0 i1.2.0 f1.13.0"), "-1.1.0 +1.9.0 -1.10.0 +1.12.1 -2.0.0"),
        (osv("i2.0 f1.5 i0 f2.0.post1", "PyPI"), "+1.5rc1 -1.5 +2.0.0 -2.0.post1"),
        (osv("i2.0.0 f3.0.0 f2.0.0 i1.0.0"), "-0.9.0 +2.0.0 -3.0.0"),
        (osv("i1.0.0 f4.0.0 i2.0.0 f3.0.0"), "+3.5.0 -4.0.0"),
        (osv("i1.0.0 f1.5.0 | i1.2.0 a2.0.0"), "+1.5.0 +2.0.0 -2.0.1"),
        (osv("a1.0.0 i1.0.0"), "-0.9.0 +1.0.0 -1.0.1"),
        (osv("i0 f1.5.0 f2.5.0"), "+1.4.0 -1.5.0 ?2.0.0 -2.5.0"),
        (osv("i0 f1.0.0 i2.0.0 f2.0.0"), "+0.5.0 -2.0.0 -3.0.0"),
        (osv("i1.0.0 l2.0.0 l3.0.0"), "+2.5.0 -3.0.0"),
        (osv("i1.0.0 l2.0.0 l*"), "+9.0.0"),
        (osv("i2.0.0 f1.0.0"), "?0.5.0 ?1.5.0 ?3.0.0"),
        (osv("f1.0.0"), "+0.5.0 ?1.0.0"),
        (osv("i0 i2 f1 f3", "Conda"), "?1.5 ?4"),
        (osv("i0 f1.10.0", "Conda", "SEMVER"), "+1.9.0 -1.10.0"),
        (osv("i0 fabc123", "PyPI", "GIT", versions=["1.0"]), "+1.0.0 ?1.1"),
        (osv("i0 f1.0.0"), "?main"),
        (osv("i0 f1.0", " pypi"), "+1.0rc1 -1.0"),
        (osv("i2.0.0+incompatible f2.3.0+incompatible", "Go"), "+2.2.0+incompatible -2.3.0 -1.9.0"),
        (osv("i0 f1.2.4", "Go"), f"+{PSEUDO} +1.2.4-0.20990102030405-0123456789ab -1.2.4"),
        (osv("i1.0.0 f1.2.4", "Go"), f"?{PSEUDO} -0.9.0"),
        (osv("i0 f0.0.0-20980102030405-0123456789ab", "Go"), f"-{PSEUDO} -0.1.0"),
    ],
)
def test_osv_events(entry, expected):
    assert answers(entry, expected) == expected


@pytest.mark.parametrize(
    ("text", "bound", "expected"),
    [
        ("i1.0.0", "< 1.4.0", "-0.9.0 +1.3.0 ?1.4.0"),
        ("i1.0.0", "<= 1.4.0", "+1.4.0 ?1.4.1"),
        ("i1.0.0 f1.6.0", "<= 1.4.0", "+1.5.0 -1.6.0"),
        ("i1.0.0", "recent ones", "+9.0.0"),
    ],
)
def test_past_the_last_known_version_nothing_is_clear(text, bound, expected):
    entry = osv(text, database_specific={"last_known_affected_version_range": bound})
    assert answers(entry, expected) == expected
    assert "1.4.0" not in entry.fixed_releases


@pytest.mark.parametrize(
    ("text", "custom", "expected"),
    [
        ("i0", "i2.1.0 f2.4.0", "?1.0.0 +2.2.0 ?2.4.0"),
        ("i1.5.0", "i0 f2.4.0", "?1.0.0 +1.5.0 ?2.4.0"),
        ("i0 f1.1.0", "i2.0.0 f2.4.0", "+1.0.0 -1.1.0 ?2.2.0 -2.4.0"),
        ("i0 f1.1.0", "i0.4.0", "+1.0.0 -1.1.0"),
        ("i0 f1.1.0", "i2.0.0", "-1.1.0 ?3.0.0"),
    ],
)
def test_gos_custom_ranges_narrow_but_never_clear(text, custom, expected):
    entry = osv(text, "Go", "SEMVER", ecosystem_specific={"custom_ranges": events(custom)})
    assert answers(entry, expected) == expected


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        (cve(">= 2.0.0, < 2.0.7", "< 1.2", "= 1.3"), "+1.1.0 -1.2.0 +1.3.0 -1.4.0 +2.0.6 -2.0.7"),
        (cve("> 1.0, <= 1.4 || >=2.0 <2.2"), "-1.0.0 +1.4.0 -1.5.0 +2.1.0"),
        (cve(">= 1.0, < 1.2, >= 2.0, < 2.2"), "+1.1.0 -1.5.0 +2.1.0 -2.2.0"),
        (cve("< 2.0.7, >= 2.0.0"), "-1.0.0 +2.0.1 -3.0.0"),
        (cve("1.0, 1.2", "3.x"), "+1.2.0 -1.3.0 +3.9.0 -4.0.0-rc.1"),
        (cve("< 1.2", default=None), "+1.1.0 ?1.2.0"),
        (cve("the spring release", "< 1.2"), "+1.1.0 ?5.0.0"),
        (cve("n/a"), "?1.0.0"),
        (cve("1.0-1.4"), "?1.2.0"),
        (cve("*"), "+1.0.0"),
        (cve(default="affected"), "+1.0.0"),
        (cve(), "-1.0.0"),
        (cve(between("2.0.0", "*", "unaffected")), "?1.0.0 -2.0.0"),
        (cve(between("2.1.0", "2.*")), "-2.0.0 +2.99.0 -3.0.0-rc.1"),
        (cve(between("1.0.0", "unspecified")), "-0.9.0 ?1.0.0"),
        (cve(between("n/a", "<= 1.2", key="lessThanOrEqual")), "+0.1.0 +1.2.0 -1.2.1"),
        (cve(between("1.2.0", "1.2.0", key="lessThanOrEqual")), "?1.1.0 +1.2.0 -1.3.0"),
        (cve(between("1.2.0", "1.2.0")), "?1.1.0 ?1.3.0"),
        (cve(between("1.2.0", "1.3.0", "unaffected"), between("1.0.0", "2.0.0")), "+1.1.0 -1.2.5 +1.3.0"),
        (cve(between("1.0.0", "2.0.0"), between("1.2.0", "1.3.0", "unaffected")), "+1.2.5"),
        (cve(between("1.2.5", "1.2.*", "unaffected"), default="affected"), "+1.2.4 -1.2.9 +1.3.0-rc.1"),
        (cve(between("unspecified", "1.0.0", "unaffected"), default="affected"), "?0.5.0 +1.0.0"),
        (
            cve(between("1.0.0", "*", unaffected=["1.10.2", "1.9.4"], affected=["1.10.0"])),
            "-0.9.0 +1.9.3 -1.9.4 +1.10.1 -1.10.2",
        ),
        (cve(between("0", "1.2.0", key="lessThanOrEqual", unaffected=["1.4.0"])), "+1.2.0 -1.3.0"),
        (cve(between("1.0.0", "2.0.0", unaffected=["patch 3"])), "?1.5.0 -2.0.0"),
        (cve({"version": "0", "lessThan": "abc1234", "versionType": "git"}), "?1.0.0"),
        (cve({"version": "0", "lessThan": "1.2.0", "versionType": "git"}), "+1.0.0 -1.2.0"),
    ],
)
def test_cve_versions(entry, expected):
    assert answers(entry, expected) == expected


@pytest.mark.parametrize(
    ("entry", "version", "fixed"),
    [
        (osv("i2.0.0 i1.0.0 f2.3.0 f1.5.0"), "1.1.0", "1.5.0"),
        (osv("i1.0.0 f1.5.0 | i1.4.0 f1.7.0"), "1.1.0", "1.7.0"),
        (osv("i1.0.0 f1.5.0 | i1.4.0"), "1.1.0", None),
        (osv("i1.0.0 a1.5.0 i2.0.0 f2.3.0"), "1.1.0", None),
        (osv("i1.0.0 l1.5.0"), "1.1.0", None),
        (osv("i1.0.0 f1.5.0"), "1.5.0", None),
        (cve(">= 1.0, < 1.5.1"), "1.1.0", "1.5.1"),
        (cve(between("1.0.0", "1.*")), "1.1.0", None),
        (cve(between("1.0.0", "1.x")), "1.1.0", None),
        (cve(between("1.0.0", "1.*", unaffected=["1.2.0"])), "1.1.0", "1.2.0"),
        (cve(between("1.1.7", "1.1.*", "unaffected"), default="affected"), "1.1.0", "1.1.7"),
    ],
)
def test_the_fixed_release(entry, version, fixed):
    assert fixed_after(entry, version, "npm") == fixed


def test_spans_are_given_only_for_an_entry_that_is_understood():
    changing = cve(between("1.0.0", "3.0.0", unaffected=["1.5.0"], affected=["2.0.0"]), "4.0")
    assert spans(changing) == [
        Range("4.0", "4.0", True, True),
        Range("1.0.0", "1.5.0"),
        Range("2.0.0", "3.0.0"),
    ]
    excepted = cve(between("1.2.0", "1.3.0", "unaffected"), default="affected")
    for entry in (excepted, cve("< 1.2", default=None), cve("< 1.2", "others"), osv("i0 fab", kind="GIT")):
        assert spans(entry) is None


def test_ranges_as_the_first_release_stored_them_clear_nothing_wrongly():
    pairs = [{"introduced": "2.0.0", "fixed": "1.5.0"}, {"introduced": "3.0.0", "fixed": "3.*"}]
    entry = Affected.model_validate({"ranges": pairs})
    assert answers(entry, "?1.0.0 ?2.1.0 +3.4.0") == "?1.0.0 ?2.1.0 +3.4.0"
    assert (spans(entry), entry.fixed_releases) == (None, ["1.5.0"])


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"packageName": "lib", "collectionURL": "https://rpms.example.test"}, (None, ["lib", "demo"])),
        ({"packageName": "lib", "collectionURL": "https://pypi.example.test/"}, ("PyPI", ["lib", "demo"])),
        ({"packageURL": "pkg:npm/%40acme/lib"}, ("npm", ["@acme/lib", "demo"])),
        ({"packageURL": "nonsense", "collectionURL": "http://["}, (None, ["demo"])),
    ],
)
def test_the_package_of_a_cve_record(fields, named):
    entry = cve("1.0", **fields)
    assert (entry.ecosystem, entry.names) == named


@pytest.mark.parametrize(("package", "module"), [("a.test/m/sub", "a.test/m"), ("net/demo", "stdlib")])
def test_a_go_package_is_filed_under_its_module(package, module):
    go = {
        "vendor": "a.test/m",
        "collectionURL": "https://go.dev.test",
        "programRoutines": [{"name": "Parse"}],
    }
    entry = cve("1.0", packageName=package, **go)
    assert (entry.product, [(each.path, each.symbols) for each in entry.imports]) == (
        module,
        [(package, ("Parse",))],
    )


def test_nvd_without_configurations_has_the_publishers_versions():
    stated = {"product": "demo", "versions": [{"version": "< 1.2.0", "status": "affected"}]}
    item = nvd_item(CVE, configurations=[{}], affected=[{"source": "s", "affectedData": [stated]}])
    (entry,) = parse_nvd(item).affected
    assert (entry.product, entry.fixed_releases) == ("demo", ["1.2.0"])


def test_upstream_ids_count_only_without_an_alias_and_related_ones_never():
    assert parse_osv(osv_record("X-1", CVE, upstream=[OTHER])).cves == (CVE,)
    repackaged = parse_osv(osv_record("X-1", upstream=[CVE, "X-2"], related=[OTHER]))
    assert (repackaged.cves, repackaged.aliases) == ((CVE,), ())
