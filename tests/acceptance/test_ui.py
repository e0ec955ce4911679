"""What an operator does in the Prefect UI, in headless Chromium."""

import re
import shutil
import threading
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.distribution import PARTS
from tests.support.history import eventually
from tests.support.jira import TOKEN
from tests.support.server import Reply

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        opened = playwright.chromium.launch(executable_path=chromium).new_page()
        opened.route(re.compile(r"^(?!http://127\.0\.0\.1[:/])"), lambda route: route.abort())
        yield opened


def from_menu(page, action):
    page.get_by_role("button", name="Open menu").first.click()
    page.get_by_role("menuitem", name=action).click()
    dialog = page.get_by_role("dialog").or_(page.get_by_role("alertdialog"))
    dialog.get_by_role("button", name=re.compile(f"^({action}|Confirm)")).last.click()


def test_trigger_read_and_retry(distro, serve, page):
    distro.package()
    distro.ticket(
        "HUM-1", distro.fix(message=f"Check the offset ![x]({distro.server.url}/beacon) <img src=/beacon>")
    )
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    host, history = serve()
    requested = []
    page.on("request", lambda request: requested.append(request.url))

    page.goto(f"{host.url}/v2/deployments/deployment/{history.get('/deployments/name/run/run')['id']}/run")
    expect(page.get_by_text("The ticket: HUM-1234")).to_be_visible()
    page.get_by_role("textbox", name="key").fill("not a ticket")
    page.get_by_role("button", name="Submit").click()
    expect(page.get_by_text("does not match").first).to_be_visible()
    page.get_by_role("textbox", name="key").fill("HUM-1")
    page.get_by_role("switch", name="post_comment").click()
    page.get_by_role("switch", name="submit_mr").click()
    page.get_by_role("button", name="Submit").click()
    (run,) = eventually(lambda: history.all("flow_runs"))
    assert history.end_of(run["id"]) == "FAILED"

    page.goto(f"{host.url}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
    page.get_by_role("link", name="ticket-hum-1").click()
    expect(page.get_by_role("heading", name="HUM-1: needs_change, backport prepared")).to_be_visible()
    for text in ("submit-work-item failed", "if (at >= size)", "<img src=/beacon>"):
        expect(page.get_by_text(text).first).to_be_visible()
    assert not [url for url in requested if "beacon" in url]

    fetched = len(distro.server.seen("/acme/"))
    page.goto(f"{host.url}/v2/runs/flow-run/{run['id']}")
    from_menu(page, "Retry")
    eventually(lambda: history.flow_run(run["id"])["state_type"] == "COMPLETED", 120)
    assert (distro.writes("HUM-1"), len(distro.server.seen("/acme/"))) == ((1, 1, 1), fetched)
    assert "planted-" not in history.everything() + host.output()


def test_a_block_is_edited_without_showing_or_losing_its_secret(distro, serve, page):
    distro.backportable("HUM-1")
    distro.config["jira"] = distro.jira.config | {"analysis_authors": ["someone-else"]}
    host, history = serve()
    (block,) = (item for item in history.all("block_documents") if "jira" in item["block_type"]["slug"])

    page.goto(f"{host.url}/v2/blocks/block/{block['id']}")
    expect(page.get_by_text("********")).to_be_visible()
    assert TOKEN not in page.content()
    page.goto(f"{host.url}/v2/blocks/block/{block['id']}/edit")
    page.locator("textarea", has_text="someone-else").fill(distro.jira.config["analysis_authors"][0])
    page.wait_for_timeout(1000)  # The form takes an edit over after a pause.
    page.get_by_role("button", name="Save").click()
    eventually(lambda: "someone-else" not in str(history.get(f"/block_documents/{block['id']}")["data"]))

    assert history.end_of(history.start("run/run", key="HUM-1", submit_mr=True)) == "COMPLETED"
    assert distro.writes("HUM-1") == (0, 0, 1)


def test_cancel_stops_a_sweep(distro, serve, page):
    for number, part in enumerate(PARTS, 1):
        distro.backportable(f"HUM-{number}", part=part)
    reached, cancelled = threading.Event(), threading.Event()

    def held(request):
        reached.set()
        cancelled.wait(120)
        return distro.server.answer(request)

    distro.server.fail("/lookaside/", held)
    host, history = serve()
    sweep = history.start("sweep/sweep", workers=1, post_comment=True, submit_mr=True)
    assert reached.wait(120)

    page.goto(f"{host.url}/v2/runs/flow-run/{sweep}")
    from_menu(page, "Cancel")
    eventually(lambda: "stopping once" in host.output())
    cancelled.set()

    assert history.end_of(sweep) == "CANCELLED"
    assert [history.end_of(child["id"]) for child in history.children(sweep)] == ["CANCELLED"]
    eventually(lambda: history.slots_in_use() == 0 and not host.sandboxes(), 30)
    assert not distro.server.seen("comment|attachments|work-items", "POST")


def test_a_schedule_fires_and_writes_nothing(distro, serve):
    distro.backportable("HUM-1")
    _, history = serve()
    deployment = history.get("/deployments/name/sweep/sweep-scheduled")
    soon = {"interval": 3600, "anchor_date": (datetime.now(UTC) + timedelta(seconds=75)).isoformat()}
    path = f"/deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
    history.api.patch(path, json={"active": True, "schedule": soon}).raise_for_status()

    def fired():
        return [run for run in history.all("flow_runs") if run["auto_scheduled"] and run["start_time"]]

    (sweep,) = eventually(fired, 240)
    assert history.end_of(sweep["id"]) == "COMPLETED"
    assert ([run["name"] for run in history.children(sweep["id"])], distro.writes("HUM-1")) == (
        ["HUM-1"],
        (0, 0, 0),
    )
