"""Comments, attachments and work items: each only when asked for, and each once."""

import base64

import pytest

from blocks.store import StoreBlock
from cve_agent.base.errors import AgentError
from flows.publish import publish
from flows.run import run as run_flow
from tests.support.distribution import cve_of
from tests.support.git import commit
from tests.support.jira import ANALYST, analysis_block
from tests.support.server import DROP, Reply

BOTH = ("--post-comment", "--submit-mr")


@pytest.fixture(autouse=True)
def ticket(distro):
    distro.backportable("HUM-1")


def while_preparing(distro, happen):
    """Something happens after the ticket and the package were read, and before any write."""
    distro.server.fail("/lookaside/", lambda request: (happen(), distro.server.answer(request))[1])


def test_the_flags_are_independent_and_repeatable(distro, run):
    run("HUM-1", "--submit-mr")
    assert distro.writes("HUM-1") == (0, 0, 1)
    result = run("1", "--post-comment")
    assert distro.writes("HUM-1") == (1, 1, 1)
    run("hum-1", *BOTH, "--refresh")
    assert distro.writes("HUM-1") == (1, 1, 1)

    assert "RECOMMENDATION: needs_change" in distro.jira.posted("HUM-1")[0]
    assert distro.jira.uploads("HUM-1") == [result]
    (item,) = distro.workqueue.of("HUM-1")
    assert (item["file_actions"], item["auto_merge"], item["draft"]) == (result["file_actions"], False, True)
    assert result["backport"]["commits"][0] in item["mr_description"]


def test_posts_that_land_without_an_answer_are_not_repeated(distro, run):
    for path in ("/comment$", "/attachments$", "/work-items/"):
        distro.server.fail(path, lambda request: (distro.server.answer(request), DROP)[1], method="POST")
    run("HUM-1", *BOTH)
    assert distro.writes("HUM-1") == (1, 1, 1)


def test_a_failed_work_item_leaves_the_ticket_eligible(distro, sweep):
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    (item,) = sweep(*BOTH, exit_code=1)["tickets"]
    assert ("403" in item["error"], item["diagnostic"]["status"]) == (True, "needs_change")
    assert distro.writes("HUM-1") == (1, 0, 0)

    (item,) = sweep(*BOTH)["tickets"]
    assert (item["cached"], item["writes"]) == (True, ["work_item", "attachment"])
    assert sweep(*BOTH)["counts"]["skipped_analyzed"] == 1
    assert distro.writes("HUM-1") == (1, 1, 1)


def test_a_collection_failure_writes_nothing(distro, run):
    distro.server.route("GET", "/storage/.*", Reply(503, "down"))
    result = run("HUM-1", *BOTH, exit_code=1)
    last = result["collection_records"][-1]
    assert (result["status"], last["step"], last["outcome"], last["retryable"]) == (
        *("error", "read-sbom", "failure", True),
    )
    assert distro.writes("HUM-1") == (0, 0, 0)


def test_a_ticket_closed_meanwhile_gets_nothing(distro, run):
    while_preparing(distro, lambda: distro.jira.close("HUM-1"))
    assert run("HUM-1", *BOTH)["file_actions"]
    assert distro.writes("HUM-1") == (0, 0, 0)


def test_a_ticket_embargoed_meanwhile_gets_nothing(distro, run):
    while_preparing(distro, lambda: distro.jira.set("HUM-1", customfield_10860={"value": "True"}))
    result = run("HUM-1", *BOTH)
    assert (result["cves"], result["file_actions"], distro.writes("HUM-1")) == ([], [], (0, 0, 0))


def test_a_package_changed_meanwhile_is_prepared_again(distro, run):
    path = "rpms/libquill/libquill.spec"
    edited = (distro.rpms / path).read_text().replace("MIT", "Apache-2.0")
    while_preparing(distro, lambda: commit(distro.rpms, "Correct the licence", {path: edited}))
    run("HUM-1", "--submit-mr")
    (item,) = distro.workqueue.of("HUM-1")
    (spec,) = (action for action in item["file_actions"] if action["file_path"] == path)
    assert b"Apache-2.0" in base64.b64decode(spec["content"])


def test_a_missing_token_is_reported_before_any_work(distro, agent, monkeypatch):
    monkeypatch.delenv("WORKQUEUE_SERVICE_TOKEN")
    done = agent("run", "HUM-1", "--submit-mr", *distro.arguments())
    assert (done.exit_code, distro.server.requests) == (2, [])
    assert "WORKQUEUE_SERVICE_TOKEN" in done.stderr


def test_files_that_come_back_are_submitted_again(distro, sweep):
    first, second = distro.fix(part="hint"), distro.fix(part="kern")
    for fix in (second, first, second, second):
        block = analysis_block(cve_of("HUM-1"), "libquill-1.0-3.hum1", fix)
        distro.jira.comment("HUM-1", block, author=ANALYST)
        sweep("--submit-mr")
    a, b, again = distro.workqueue.of("HUM-1")
    assert a["file_actions"] == again["file_actions"] != b["file_actions"]
    assert a["source_branch"] == b["source_branch"] == again["source_branch"]


def test_a_comment_made_meanwhile_is_read_before_anything_is_written(distro, run):
    block = analysis_block(cve_of("HUM-1"), "libquill-1.0-3.hum1", assessment="NOT AFFECTED")
    while_preparing(distro, lambda: distro.jira.comment("HUM-1", block, author=ANALYST))
    assert "does not say that the package is affected" in run("HUM-1", *BOTH)["summary"]
    assert distro.writes("HUM-1") == (1, 1, 0)


def test_a_strangers_attachment_does_not_silence_the_agent(distro, sweep):
    distro.jira.set(
        "HUM-1", attachment=[{"filename": "HUM-1-cve-agent-analysis.json", "author": {"accountId": "x"}}]
    )
    assert sweep(*BOTH)["tickets"][0]["writes"] == ["work_item", "comment", "attachment"]


def test_a_retried_run_does_not_decide_again(distro, sweep, history, deployed):
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    (item,) = sweep(*BOTH, "--refresh", exit_code=1)["tickets"]
    state = history.flow_run(item["flow_run"])["state"]
    assert (state["type"], "403" in state["message"]) == ("FAILED", True)
    distro.server.requests.clear()

    assert deployed(item["flow_run"]) == "COMPLETED"

    assert distro.writes("HUM-1") == (1, 1, 1) and not distro.server.seen("/acme/|/lookaside/")


def test_publish_writes_only_a_stored_result_that_still_stands(distro, run):
    def published():
        return publish(["HUM-1"], post_comment=True, submit_mr=True, config=distro.arguments()[1])

    with pytest.raises(AgentError, match="no result for HUM-1"):
        published()
    run("HUM-1")
    distro.jira.comment("HUM-1", "Wait, is this the right commit?")
    with pytest.raises(AgentError, match="has changed since it was decided"):
        published()
    assert distro.writes("HUM-1") == (0, 0, 0)

    result = run("HUM-1")
    published()
    assert (distro.writes("HUM-1"), distro.jira.uploads("HUM-1")) == ((1, 1, 1), [result])


def test_a_failed_flow_raises_its_own_message(distro, agent):
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    with pytest.raises(AgentError, match="submit-work-item failed"):
        run_flow("HUM-1", submit_mr=True, config=distro.arguments()[1])


@pytest.mark.parametrize("flags", [(), ("--group",)])
def test_refresh_repeats_a_work_item_that_failed(distro, sweep, flags):
    sweep(*BOTH, *flags)
    path = "rpms/libquill/libquill.spec"
    commit(distro.rpms, "Add a note", {path: f"# A note\n{(distro.rpms / path).read_text()}"})
    distro.jira.comment("HUM-1", "Please rebase")
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    sweep(*BOTH, *flags, "--refresh", exit_code=1)

    assert sweep(*BOTH, *flags, "--refresh")["tickets"][0]["writes"] == ["work_item"]
    assert sweep(*BOTH, *flags, "--refresh")["counts"]["skipped_analyzed"] == 1


def test_blocks_without_a_store_block_still_serve(distro, agent, history):
    assert agent("register", *distro.arguments()).exit_code == 0
    StoreBlock.delete("default")
    assert run_flow("HUM-1", blocks="default").result.file_actions
