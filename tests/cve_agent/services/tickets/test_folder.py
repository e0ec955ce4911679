import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.tickets.folder import FolderReader
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.ticket import Embargoed

LISTED = "CVE-2099-2000"
CLEAN = """\
summary: "CVE-2099-1000 libquill: Overflow"
labels: [upstream-fix-available, Security]
fixed_in_build: libquill-1.10-1
resolved: 2026-03-04T00:00:00Z
affected: true
fixes: [fixes/a.patch]
"""
TYPED = """\
\ufeff# From the weekly meeting\r
Summary: "CVE-2099-1000 libquill: Overflow  "\r
\r
Labels: upstream-fix-available, Security\r
Fixed in Build: libquill-1.10-1\r
resolved: 4 March 2026\r
description:\r
AFFECTED: Yes\r
fixes: fixes/a.patch\r
"""


def reader(tmp_path, **files):
    (tmp_path / "tickets").mkdir(exist_ok=True)
    for name, text in files.items():
        (tmp_path / "tickets" / f"{name.replace('_', '-')}.yaml").write_bytes(text.encode())
    return FolderReader(tmp_path, JiraSettings(), [LISTED])


def test_a_ticket_as_typed_reads_like_the_clean_one(tmp_path):
    tickets = reader(tmp_path, HUM_1=CLEAN, hum_2=TYPED)
    assert tickets.ticket("HUM-2") == tickets.ticket("HUM-1").model_copy(update={"key": "HUM-2"})


def test_the_queue_is_in_number_order_with_each_standing(tmp_path):
    queue = reader(
        tmp_path,
        HUM_10="summary: only a summary\n",
        HUM_2=f"{CLEAN}status: closed\n",
        HUM_3="summary: x\nlabels: [Security]\n",
        HUM_4="summary: x\nSecurity-Level: embargoed security issue\nunknown: key\n",
        HUM_5="summary: [broken\n",
        notes="not a ticket",
    ).queue()
    assert [(entry.key, entry.standing) for entry in queue] == [
        ("HUM-2", "out_of_scope"),
        ("HUM-3", "out_of_scope"),
        ("HUM-4", "embargoed"),
        ("HUM-5", "eligible"),
        ("HUM-10", "eligible"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must hold keys"),
        ("labels: []\n", "summary: Field required"),
        ("summary: CVE-2099-1000 libquill: planted\n", "line 1 is not valid YAML.*in quotes"),
        ("summary: x\nsecurity_lvl: planted\n", "security_lvl: unknown key"),
        ("summary: x\nresolved: 03/04/2026\n", "can be read in two ways"),
        ("summary: x\nSummary: y\n", "given twice"),
        ("summary: x\nkey: HUM-2\n", "not the one in the file's name"),
    ],
)
def test_a_malformed_ticket_names_its_cause(tmp_path, text, message):
    with pytest.raises(CollectionError, match=message) as caught:
        reader(tmp_path, HUM_1=text).ticket("HUM-1")
    assert "planted" not in str(caught.value)


@pytest.mark.parametrize(
    "rest",
    [
        " (Embargo)",
        "\nlabels: Security, embargoed",
        "\nEmbargo Status: true",
        f"\nlabels: [{LISTED}]",
        f"\ndescription: Like {LISTED.lower()}",
        f"\ncomments:\n- body: |\n    See\n    {LISTED}",
    ],
)
def test_each_embargo_marker(tmp_path, rest):
    tickets = reader(tmp_path, HUM_1=f"status: closed\nsummary: CVE-2099-1001{rest}\n", HUM_2=CLEAN)
    assert [entry.standing for entry in tickets.queue()] == ["embargoed", "eligible"]
    assert tickets.embargoed_cves - {LISTED} == {"CVE-2099-1001"}
    with pytest.raises(Embargoed):
        tickets.ticket("HUM-1")


def test_the_ids_in_a_ticket_that_cannot_be_understood_stay_secret(tmp_path):
    tickets = reader(
        tmp_path,
        HUM_1="summary: EMBARGOED CVE-2099-1001 quill: no quotes\n",
        HUM_2="summary: CVE-2099-1002\nsecurity_lvl: Embargoed\n",
        HUM_3=CLEAN,
    )
    assert tickets.embargoed_cves == {"CVE-2099-1001", "CVE-2099-1002"}
