from datetime import UTC, datetime, timedelta, timezone

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cve_agent.base.errors import Unsupported
from cve_agent.reporting.evaluation.rewind import rewind
from cve_agent.services.tickets.folder import FolderReader
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.ticket import Embargoed
from tests.support.jira import Jira

START = datetime(2026, 3, 28, 22, tzinfo=UTC)
FIELDS = JiraSettings().fields
JIRA_NAMES = {
    "fixed_in_build": ("Fixed in Build", FIELDS.fixed_in_build),
    "affected_components": ("Upstream Affected Component", FIELDS.affected_component),
}
WORDS = st.sampled_from(["alpha", "beta", "gamma", "delta"])
ACTIONS = st.one_of(
    st.tuples(st.sampled_from(["summary", "description", "comment"]), WORDS),
    st.tuples(st.sampled_from(["labels", "affected_components"]), st.lists(WORDS, unique=True)),
    st.tuples(st.just("status"), st.sampled_from(["New", "In Progress"])),
    st.tuples(st.just("fixed_in_build"), st.sampled_from([None, "quill-1-2", "quill-1-3"])),
    st.tuples(st.just("edit"), st.integers(0, 5)),
    st.tuples(st.sampled_from(["close", "reopen"]), st.none()),
)
# Each event comes this many milliseconds after the last, and is written down in a zone of its own.
EVENTS = st.lists(
    st.tuples(st.sampled_from([1, 999, 60_000, 5_400_000]), st.integers(-48, 56), ACTIONS), max_size=14
)


class Life:
    """Lives through a history forwards, and remembers the ticket as it was just before the handoff."""

    def __init__(self, events):
        self.state = {"summary": "first", "description": "", "labels": ["first"], "status": "New"}
        self.state |= {"affected_components": [], "resolution": None, "fixed_in_build": None}
        self.comments, self.log, self.cutoff, self.resolved = [], [], None, None
        now = START
        for gap, quarters, (action, value) in [*events, (1, 0, ("close", None))]:
            now = (now + timedelta(milliseconds=gap)).astimezone(timezone(timedelta(minutes=15 * quarters)))
            if not self.cutoff and (action == "close" or (action == "fixed_in_build" and value)):
                self.cutoff, self.then, self.read_then = now, dict(self.state), list(self.comments)
            self._do(now, action, value)

    def _do(self, now, action, value):
        if action == "comment":
            self.comments.append({"body": f"{value} {len(self.comments)}", "created": now, "updated": now})
        elif action == "edit" and value < len(self.comments):
            self.comments[value] = self.comments[value] | {"body": f"edited {now}", "updated": now}
        elif action == "close":
            self.resolved = now
            self._set(now, status="Closed", resolution="Done-Errata")
        elif action == "reopen":
            self._set(now, status="In Progress", resolution=None)
        elif action in self.state:
            self._set(now, **{action: value})

    def _set(self, now, **values):
        self.log += [(now, name, self.state[name], value) for name, value in values.items()]
        self.state |= values

    def check(self, reader):
        past = rewind(reader.ticket("HUM-1"), reader.changelog("HUM-1"), reader.embargo)
        assert past.cutoff == self.cutoff
        assert past.ticket.model_dump(include=set(self.then)) == self.then
        assert (past.ticket.closed, past.ticket.resolved) == (False, None)
        unedited = [comment["body"] for comment in self.read_then if comment in self.comments]
        assert [comment.body for comment in past.ticket.comments] == unedited


def jira_time(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%S}.{moment.microsecond // 1000:03}{moment:%z}"


def jira_text(name, value):
    return ("; " if name == "affected_components" else " ").join(value) if isinstance(value, list) else value


@pytest.mark.parametrize("cloud", [True, False])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(events=EVENTS)
def test_random_jira_histories_rewind_to_the_state_they_had(server, cloud, events):
    life, jira = Life(events), Jira(server, cloud=cloud, page_size=4)
    now = life.state
    jira.add("HUM-1", now["summary"], labels=now["labels"], description=now["description"])
    jira.close("HUM-1")
    jira.set("HUM-1", resolution={"name": now["resolution"]}, resolutiondate=jira_time(life.resolved))
    jira.set("HUM-1", **{field: jira_text(name, now[name]) for name, (_, field) in JIRA_NAMES.items()})
    for comment in life.comments:
        times = {name: jira_time(comment[name]) for name in ("created", "updated")}
        jira.comment("HUM-1", comment["body"]).update(times)
    for moment, name, before, after in life.log:
        shown, field = JIRA_NAMES.get(name, (name, name))
        jira.change("HUM-1", moment, shown, jira_text(name, before), jira_text(name, after), field)
        jira.issues["HUM-1"]["changelog"][-1]["created"] = jira_time(moment)
    life.check(jira.reader())


def folder(tmp_path, **ticket):
    (tmp_path / "tickets").mkdir(exist_ok=True)
    as_text = yaml.safe_dump({"summary": "CVE-2099-1000 quill: Overflow"} | ticket).replace("'", '"')
    (tmp_path / "tickets/HUM-1.yaml").write_text(as_text)
    return FolderReader(tmp_path, JiraSettings(), ())


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(events=EVENTS)
def test_random_workspace_histories_rewind_to_the_state_they_had(tmp_path, events):
    life = Life(events)
    log = [
        {"created": str(moment), "field": name, "from": before and before[:], "to": after and after[:]}
        for moment, name, before, after in reversed(life.log)
    ]
    log = [{key: value for key, value in change.items() if value} for change in log]
    comments = [{name: str(value) for name, value in comment.items()} for comment in life.comments]
    life.check(folder(tmp_path, **life.state, resolved=str(life.resolved), comments=comments, changelog=log))


def rewound(tmp_path, **ticket):
    reader = folder(tmp_path, **{"status": "Closed", "resolved": "2026-04-09 09:00"} | ticket)
    return rewind(reader.ticket("HUM-1"), reader.changelog("HUM-1"), reader.embargo)


def change(day, field, before=None, after=None):
    return {"created": f"2026-04-{day:02} 09:00", "field": field, "from": before, "to": after}


def test_the_outcome_is_blanked_where_no_changelog_records_it(tmp_path):
    labels = ["Security", "awaiting-vex", "not-affected"]
    past = rewound(tmp_path, resolution="Done-Errata", fixed_in_build="quill-1-2", labels=labels).ticket
    assert (past.status, past.resolution, past.fixed_in_build, past.labels) == (
        None,
        None,
        None,
        ["Security"],
    )


def test_a_comment_must_show_that_it_is_older(tmp_path):
    comments = [
        {"body": "before", "created": "2026-04-09 10:59+02:00"},
        {"body": "undated"},
        {"body": "at the cutoff", "created": "2026-04-09 04:00-05:00"},
        {"body": "edited", "created": "2026-04-01", "updated": "2026-04-10"},
        {"body": "RECOMMENDATION: x\ncve-agent recommendation a evidence b", "created": "2026-04-01"},
    ]
    past = rewound(tmp_path, comments=comments)
    assert [comment.body for comment in past.ticket.comments] == ["before"]
    assert past.notes == [
        "comments dropped for having no date: 1",
        "comments dropped for being edited after the cutoff: 1",
    ]


def test_workspace_keys_follow_the_changelog_or_are_reported_as_undated(tmp_path):
    keys = {"affected": True, "fixes": ["fixes/first try.patch", "fixes/late.patch"]}
    log = [change(10, "affected", None, True), change(10, "fixes", keys["fixes"][:1], keys["fixes"][:])]
    dated, undated = rewound(tmp_path, **keys, changelog=log), rewound(tmp_path, **keys)
    assert (dated.ticket.affected, dated.ticket.fixes) == (False, ["fixes/first try.patch"])
    assert (dated.undated_keys, undated.undated_keys) == ([], ["affected", "fixes"])


@pytest.mark.parametrize(
    "lifted",
    [
        change(10, "summary", "EMBARGOED CVE-2099-1000 quill: Overflow"),
        change(10, "labels", "Security embargoed"),
        change(10, "Security", "Embargoed Security Issue"),
        change(10, "Embargo Status", "True", "False"),
    ],
)
def test_a_ticket_decided_under_embargo_is_not_brought_back(tmp_path, lifted):
    with pytest.raises(Embargoed):
        rewound(tmp_path, changelog=[lifted])
    assert rewound(tmp_path, changelog=[lifted | {"created": "2026-04-01"}]).cutoff.day == 9


def test_a_ticket_with_no_dated_decision_cannot_be_rewound(tmp_path):
    with pytest.raises(Unsupported, match="when the ticket was decided"):
        rewound(tmp_path, resolved=None, changelog=[change(2, "labels", "a", "b")])
