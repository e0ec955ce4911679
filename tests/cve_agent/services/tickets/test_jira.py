from datetime import UTC, datetime

import pytest

from cve_agent.base.errors import CollectionError
from cve_agent.services.tickets.analysis import find_analysis
from cve_agent.services.tickets.jira import JiraReader
from cve_agent.services.tickets.jira_api import JiraApi
from cve_agent.services.tickets.settings import JiraSettings
from cve_agent.services.tickets.ticket import Embargoed
from tests.support.jira import ANALYST, TOKEN, USER, Jira, analysis_block
from tests.support.server import Reply
from tests.support.timing import NO_WAITING

SUMMARY = "CVE-2099-1000 libquill: Overflow [hummingbird-1]"
BLOCK = analysis_block("CVE-2099-1000", "libquill-1.0-3.hum1", "https://forge.example.test/q/commit/abc1234")
EMBARGOES = [
    {"summary": f"EMBARGOED {SUMMARY}"},
    {"summary": f"[Major Incident] {SUMMARY} (under embargo)"},
    {"labels": ["upstream-fix-available", "EMBARGOED"]},
    {"labels": ["upstream-fix-available", "security-embargo"]},
    {"security": {"name": "Embargoed Security Issue"}},
    {"customfield_10860": {"value": "True"}},
]


@pytest.fixture(params=["cloud", "data_center"])
def jira(request, server):
    return Jira(server, cloud=request.param == "cloud")


def test_the_queue_spans_pages_and_survives_a_rate_limit(jira, server):
    for number in range(1, 6):
        jira.add(f"HUM-{number}", SUMMARY)
    jira.attachment("HUM-2", "HUM-2-cve-agent-analysis.json")
    jira.attachment("HUM-3", "HUM-2-cve-agent-analysis.json")
    jira.set("HUM-4", status={"name": "Won't Fix", "statusCategory": {"key": "indeterminate"}})
    server.fail("/search", server.answer, Reply(429, "", {"Retry-After": "0"}))
    standings = [entry.standing for entry in jira.reader().queue()]
    assert standings == ["eligible", "analyzed", "eligible", "out_of_scope", "eligible"]
    assert len(server.seen("/search")) == 4


def test_a_token_that_expires_is_not_an_empty_queue(jira):
    jira.add("HUM-1", SUMMARY)
    reader = jira.reader()
    assert reader.queue()
    jira.token = "rotated"
    for attempt in (reader, jira.reader()):
        with pytest.raises(CollectionError, match="JIRA_TOKEN may have expired") as caught:
            attempt.queue()
        assert not caught.value.retryable


def test_a_repeated_page_token_ends_the_search(server):
    jira = Jira(server)
    server.route("POST", ".*/search/jql", Reply(200, {"issues": [], "nextPageToken": "same"}))
    with pytest.raises(CollectionError, match="same page token"):
        jira.reader().queue()


@pytest.mark.parametrize("marker", EMBARGOES)
def test_each_embargo_marker_keeps_the_text_in_jira(jira, server, marker):
    jira.add("HUM-1", SUMMARY, analysis=BLOCK)
    jira.set("HUM-1", **marker)
    (entry,) = jira.reader().queue()
    assert (entry.standing, entry.cves, entry.package) == ("embargoed", (), None)
    with pytest.raises(Embargoed, match=r"^HUM-1 is embargoed$"):
        jira.reader().ticket("HUM-1")
    assert not server.seen("/comment")


@pytest.mark.parametrize("place", ["summary", "labels", "description", "comment", "restricted comment"])
def test_a_listed_id_embargoes_the_ticket_wherever_it_is_named(jira, place):
    secret = "CVE-2099-2000"
    named = {
        "summary": f"{SUMMARY} {secret}",
        "labels": ["cve-needs-attention", secret],
        "description": secret,
    }
    jira.add("HUM-1", **{"summary": SUMMARY} | ({place: named[place]} if place in named else {}))
    jira.add("HUM-2", SUMMARY, description=f"Like {secret}1", analysis=BLOCK)
    for number in range(3):
        jira.comment("HUM-1", f"remark {number}")
    if "comment" in place:
        comment = jira.comment("HUM-1", f"See https://example.test/{secret.lower()}")
        comment["visibility"] = {"type": "group", "value": "staff"} if "restricted" in place else None
    reader = jira.reader(embargoed=[secret])
    assert [entry.standing for entry in reader.queue()] == ["embargoed", "eligible"]
    with pytest.raises(Embargoed):
        reader.ticket("HUM-1")
    assert len(reader.ticket("HUM-2").comments) == 1


def test_the_ids_of_embargoed_tickets_are_known_beyond_the_sweep(jira):
    level = {"name": "Embargoed Security Issue"}
    jira.add("HUM-1", SUMMARY)
    jira.add("HUM-2", "EMBARGOED CVE-2099-1002 quill: Secret", labels=["CVE-2099-1003"])
    jira.add("HUM-3", "Secret", description="It is CVE-2099-1004.", security=level)
    jira.close("HUM-3")
    jira.add("HUM-4", "Secret", labels=[], security=level, analysis="Assigned CVE-2099-1005")
    assert jira.reader().embargoed_cves == {f"CVE-2099-100{n}" for n in "2345"}


def test_only_our_own_attachment_marks_a_ticket(jira):
    name = "HUM-1-cve-agent-analysis.json"
    jira.add("HUM-1", SUMMARY)
    jira.attachment("HUM-1", name, author="someone")
    del jira.attachment("HUM-1", name)["author"]
    assert jira.reader().queue()[0].standing == "eligible"
    jira.writer().attach("HUM-1", name, b"{}")
    assert jira.reader().queue()[0].standing == "analyzed"
    assert [item.own for item in jira.reader().ticket("HUM-1").attachments] == [False, False, True]


def test_an_internal_ticket_is_not_embargoed(jira):
    jira.add("HUM-1", SUMMARY, security={"name": "Red Hat Employee"}, customfield_10860={"value": "False"})
    assert jira.reader().ticket("HUM-1").summary == SUMMARY


def test_a_ticket_has_its_fields_and_every_page_of_comments(jira):
    fields = {"customfield_10578": {"value": "libquill-1.0-4.src.rpm"}, "customfield_10632": "tiny-uri; zlib"}
    jira.add("HUM-1", SUMMARY, description="See https://example.test/advisory for more", **fields)
    for number in range(4):
        jira.comment("HUM-1", f"remark {number}")
    jira.comment("HUM-1", BLOCK, author=ANALYST)
    ticket = jira.reader().ticket("HUM-1")
    assert ticket.description.split() == ["See", "https://example.test/advisory", "for", "more"]
    assert (ticket.fixed_in_build, ticket.affected_components) == (
        "libquill-1.0-4.src.rpm",
        ["tiny-uri", "zlib"],
    )
    assert [comment.trusted for comment in ticket.comments] == [False] * 4 + [True]
    assert find_analysis(ticket.comments).block == BLOCK.replace("{noformat}", "").strip()


def test_an_analysis_that_someone_else_edited_is_not_trusted(jira):
    jira.add("HUM-1", SUMMARY)
    jira.comment("HUM-1", BLOCK, author=ANALYST, editor="someone")
    assert not jira.reader().ticket("HUM-1").comments[0].trusted


def test_the_changelog_is_whole_and_in_time_order(jira):
    jira.add("HUM-1", SUMMARY)
    for day in (3, 1, 2):
        moment = datetime(2026, 3, day, tzinfo=UTC)
        jira.change("HUM-1", moment, "Fixed in Build", "", f"build-{day}", "customfield_10578")
    changes = jira.reader().changelog("HUM-1")
    assert [(c.field, c.before, c.after) for c in changes] == [
        ("fixed_in_build", None, f"build-{n}") for n in "123"
    ]


def test_a_missing_or_misshapen_ticket_is_a_permanent_failure(jira):
    with pytest.raises(CollectionError, match="HUM-9 does not exist"):
        jira.reader().ticket("HUM-9")
    jira.add("HUM-1", SUMMARY, resolutiondate="planted")
    with pytest.raises(CollectionError, match=r"^Jira sent HUM-1 in a form that is not understood$"):
        jira.reader().ticket("HUM-1")


def test_a_restricted_comment_is_not_read(distro):
    distro.ticket("HUM-1")
    distro.jira.comment("HUM-1", "For staff only")["visibility"] = {"type": "group", "value": "staff"}
    distro.jira.issues["HUM-1"]["comments"][0]["visibility"] = {"type": "group", "value": "staff"}
    assert [comment.trusted for comment in distro.jira.reader().ticket("HUM-1").comments] == [True]


@pytest.mark.parametrize("user", [USER, None])
def test_a_scoped_token_works_at_the_gateway_and_links_stay_at_the_site(server, user):
    jira = Jira(server, scoped=True)
    jira.add("HUM-1", SUMMARY)

    def read(**settings):
        api = JiraApi(JiraSettings(**jira.config | settings), user=user, token=TOKEN)
        return JiraReader(api, NO_WAITING, ()).ticket("HUM-1")

    with pytest.raises(
        CollectionError, match=r"jira\.api_url to https://api\.atlassian\.com/ex/jira/CLOUD_ID"
    ):
        read()
    assert read(api_url=f"{jira.gateway}/rest/api/3/").url == f"{server.url}/jira/browse/HUM-1"
    jira.token = "rotated"
    with pytest.raises(CollectionError, match="needs read:jira-work"):
        read(api_url=jira.gateway)


def test_a_refused_search_gives_jiras_reason(jira, server):
    with pytest.raises(CollectionError, match="HTTP 400: The value 'HUMM' does not exist"):
        jira.reader(project="HUMM").queue()
    server.fail(
        "/search", Reply(400, {"errors": {"jql": f"No\n{TOKEN}"}}), Reply(400, "<html>"), Reply(400, [1])
    )
    for ending in (r"400: jql: No \*\*\*$", "400$", "400$"):
        with pytest.raises(CollectionError, match=ending):
            jira.reader().queue()


def test_another_sites_fields_are_found_by_their_names(jira):
    jira.fields = {"customfield_1": "Embargo  status", "customfield_2": "Upstream Affected Component"}
    jira.fields["customfield_10632"] = "Team"
    jira.add("HUM-1", SUMMARY, customfield_1={"value": "True"})
    jira.add("HUM-2", SUMMARY, customfield_2="zlib", customfield_10632="Fonts")
    assert [entry.standing for entry in jira.reader().queue()] == ["embargoed", "eligible"]
    assert jira.reader().ticket("HUM-2").affected_components == ["zlib"]


def test_a_mistyped_embargo_field_stops_every_read(jira):
    jira.add("HUM-1", SUMMARY)
    reader = jira.reader(fields={"embargo_status": "customfield_1086"})
    for read in (reader.queue, lambda: reader.ticket("HUM-1"), lambda: reader.embargoed_cves):
        with pytest.raises(CollectionError, match="no field customfield_1086"):
            read()


def test_a_service_desks_internal_comment_is_not_read(jira):
    jira.add("HUM-1", SUMMARY)
    jira.comment("HUM-1", "For staff only")["jsdPublic"] = False
    assert not jira.reader().ticket("HUM-1").comments
