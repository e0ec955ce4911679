import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.decisions.facts import facts_of, subject_in
from cve_agent.decisions.streams import Placement
from cve_agent.services.forges.settings import ForgeSettings
from cve_agent.services.tickets.folder import FolderReader
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.ticket import Embargoed

CVE, OTHER = "CVE-2099-1000", "CVE-2099-1001"
KEYS = f"package: libquill\ncves: [{CVE}]\nstream: fedora-43\n"


def reader(root, summary, keys=KEYS, embargoed=()):
    (root / "tickets").mkdir(exist_ok=True)
    (root / "tickets/HUM-1.yaml").write_text(f'summary: "{summary}"\n{keys}')
    return FolderReader(root, JiraSettings(), embargoed)


@pytest.mark.parametrize(
    "summary",
    [
        "The glyph parser reads too far",
        "Urgent: the glyph parser reads too far [regression]",
        f"A report of {CVE.lower()} came by mail",
        f"{CVE} libquill: Overflow [Fedora-43]",
    ],
)
def test_the_keys_let_the_summary_be_free_text(tmp_path, summary):
    tickets = reader(tmp_path, summary)

    subject, (entry,) = subject_in(tickets.ticket("HUM-1")), tickets.queue()

    assert (subject.package, subject.cves, subject.stream) == ("libquill", [CVE], "fedora-43")
    assert (subject.doubt, entry.package, entry.cves, entry.stream) == (None, "libquill", (CVE,), "fedora-43")


@pytest.mark.parametrize("cves", [f"{CVE.lower()}, {OTHER}", f"[{CVE}, {OTHER.title()}, {CVE}]"])
def test_the_keys_as_people_type_them(tmp_path, cves):
    keys = f"Package: ' libquill '\nCVEs: {cves}\nStream: Fedora 43\n"

    subject = subject_in(reader(tmp_path, "Overflows", keys).ticket("HUM-1"))

    assert (subject.package, subject.cves, subject.stream) == ("libquill", [CVE, OTHER], "fedora-43")


@pytest.mark.parametrize(
    ("summary", "named"),
    [
        (f"{CVE} libink: Overflow", "libink"),
        (f"{OTHER} libquill: Overflow", OTHER),
        (f"Fix {CVE} and {OTHER}", OTHER),
        ("Overflow [fedora-42]", "fedora-42"),
    ],
)
def test_a_summary_that_contradicts_the_keys_is_doubt(tmp_path, summary, named):
    assert named in subject_in(reader(tmp_path, summary).ticket("HUM-1")).doubt


@pytest.mark.parametrize("line", ["package: ../etc", "cves: soon", "stream: a/b", "package: [a, b]"])
def test_a_bad_key_is_named(tmp_path, line):
    with pytest.raises(CollectionError, match=f"HUM-1.yaml: {line.partition(':')[0]}"):
        reader(tmp_path, "Overflow", line).ticket("HUM-1")


def test_each_key_counts_in_the_evidence(tmp_path):
    edits = [KEYS, KEYS.replace("quill", "ink"), KEYS.replace(CVE, OTHER), KEYS.replace("43", "42")]
    tickets = [reader(tmp_path, "Overflow", keys).ticket("HUM-1") for keys in edits]

    facts = [facts_of(each, None, {}, JiraSettings(), ForgeSettings(), Placement(None)) for each in tickets]

    assert len({each.stated_digest for each in facts}) == len(edits)


def test_an_embargo_covers_an_id_that_only_the_key_names(tmp_path):
    tickets = reader(tmp_path, "Overflow", embargoed=[CVE])

    with pytest.raises(Embargoed):
        tickets.ticket("HUM-1")
    assert tickets.embargoed_cves == {CVE}
