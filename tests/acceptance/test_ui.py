"""What an operator does in the Prefect UI, in headless Chromium."""

import re
import shutil
import threading

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.account import descendants, running
from tests.support.distribution import PARTS, cve_of
from tests.support.jira import TOKEN
from tests.support.models import API_KEY, FakeGemini, answer, call, cite
from tests.support.server import Reply
from tests.support.timing import eventually

expect.set_options(timeout=120_000)
# Unlike a route, this also stops the browser's own requests, and leaves its cache on.
ONLY_LOOPBACK = ("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server")
FORM_HOLDS = """([field, text]) => {
    let form, fiber = field[Object.keys(field).find((key) => key.startsWith("__reactFiber"))];
    for (; fiber; fiber = fiber.return) if (fiber.memoizedProps?.onValuesChange) form = fiber;
    return JSON.stringify([form.memoizedProps.values, form.alternate?.memoizedProps.values]).includes(text);
}"""


@pytest.fixture
def page():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=[*ONLY_LOOPBACK, "--disable-gpu"])
        opened = browser.new_page(viewport={"width": 1280, "height": 900}, reduced_motion="reduce")
        opened.set_default_timeout(120_000)
        yield opened


def enter(field, text):
    """Prefect's forms take an edit over some time after they show it, and only React's state tells when."""
    handle = field.element_handle()
    handle.fill(text)
    field.page.wait_for_function(FORM_HOLDS, arg=[handle, text])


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
    enter(page.get_by_role("textbox", name="key"), " hum-1")
    page.get_by_role("switch", name="post_comment").click()
    page.get_by_role("switch", name="submit_mr").click()
    page.get_by_role("button", name="Submit").click()
    (run,) = eventually(lambda: history.all("flow_runs"))
    assert (history.end_of(run["id"]), history.flow_run(run["id"])["name"]) == ("FAILED", "HUM-1")

    page.goto(f"{host.url}/v2/runs/flow-run/{run['id']}?tab=Artifacts")
    page.get_by_role("link", name="ticket-hum-1").click()
    expect(page.get_by_role("heading", name="HUM-1: needs_change, backport prepared")).to_be_visible()
    for text in ("submit-work-item failed", "if (at >= size)", "<img src=/beacon>"):
        expect(page.get_by_text(text).first).to_be_visible()
    assert not [url for url in requested if "beacon" in url]

    fetched = len(distro.server.seen("/acme/"))
    page.goto(f"{host.url}/v2/runs/flow-run/{run['id']}")
    from_menu(page, "Retry")
    eventually(lambda: history.flow_run(run["id"])["state_type"] == "COMPLETED")
    assert (distro.writes("HUM-1"), len(distro.server.seen("/acme/"))) == ((1, 1, 1), fetched)
    assert "planted-" not in history.everything() + host.output()

    mistyped = history.start("run/run", key="HUM 1")
    assert history.end_of(mistyped) == "FAILED"
    assert history.flow_run(mistyped)["state"]["message"].endswith("write it like HUM-1234")


def test_a_block_is_edited_without_showing_or_losing_its_secret(distro, serve, page):
    distro.backportable("HUM-1")
    distro.config["jira"] = distro.jira.config | {"analysis_authors": ["someone-else"]}
    host, history = serve()
    (block,) = (item for item in history.all("block_documents") if "jira" in item["block_type"]["slug"])

    page.goto(f"{host.url}/v2/blocks/block/{block['id']}")
    expect(page.get_by_text("********")).to_be_visible()
    assert TOKEN not in page.content()
    page.goto(f"{host.url}/v2/blocks/block/{block['id']}/edit")
    enter(page.locator("textarea", has_text=distro.jira.config["url"]), "jira.example.test")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("must be an https:// URL")).to_be_visible()
    pasted = f"{distro.jira.config['url']}/browse/HUM-1?focus=1"
    enter(page.locator("textarea", has_text="jira.example.test"), pasted)
    enter(page.locator("textarea", has_text="someone-else"), distro.jira.config["analysis_authors"][0])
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
        cancelled.wait(240)
        return distro.server.answer(request)

    # A download that is held may time out.
    distro.config["retry"]["attempts"] = 10
    distro.server.fail("/lookaside/", *[held] * 10)
    host, history = serve()
    sweep = history.start("sweep/sweep", workers=1, post_comment=True, submit_mr=True)
    assert reached.wait(240)
    (process,) = (child for child in descendants(host.started[0]) if "prefect.engine" in child.cmdline())

    page.goto(f"{host.url}/v2/runs/flow-run/{sweep}")
    from_menu(page, "Cancel")
    eventually(lambda: "stopping once" in host.output())
    cancelled.set()

    assert history.end_of(sweep) == "CANCELLED"
    assert [history.end_of(child["id"]) for child in history.children(sweep)] == ["CANCELLED"]
    eventually(lambda: not running([process]))
    assert (history.slots_in_use(), host.sandboxes()) == (0, [])
    assert not distro.server.seen("comment|attachments|work-items", "POST")


def test_a_schedule_that_was_edited_in_its_dialog_fires_as_it_was_served(distro, serve, page):
    distro.backportable("HUM-1")
    distro.backportable("HUM-2", part="kern")
    host, history = serve()
    deployment = history.get("/deployments/name/sweep/sweep-scheduled")
    limited = {"parameters": deployment["parameters"] | {"limit": 1}}
    history.api.patch(f"/deployments/{deployment['id']}", json=limited).raise_for_status()

    page.goto(f"{host.url}/v2/deployments/deployment/{deployment['id']}")
    page.get_by_role("complementary").get_by_role("button", name="Open menu").click()
    page.get_by_role("menuitem", name="Edit").click()
    page.get_by_role("textbox", name="Value").fill("* * * * *")
    page.get_by_role("switch", name="Active").click()
    page.get_by_role("button", name="Save").click()

    def fired():
        return [run for run in history.all("flow_runs") if run["auto_scheduled"] and run["start_time"]]

    sweep, *_ = eventually(fired, 400)
    assert [sweep["parameters"][name] for name in ("config", "blocks", "limit")] == [None] * 3
    assert history.end_of(sweep["id"]) == "COMPLETED"
    assert [run["name"] for run in history.children(sweep["id"])] == ["HUM-1"]
    assert distro.writes("HUM-1") == (0, 0, 0)
    eventually(lambda: "1 of 1 tickets" in history.logs(sweep["id"]))


def overflowing(page):
    """What reaches past the artifact's column. A diff's long lines scroll."""
    expect(page.locator(".prose").last).to_be_visible()
    return page.locator(".prose").last.evaluate(
        """(column) => [...column.querySelectorAll("table, code:not(.language-diff)")]
            .filter((each) => each.getBoundingClientRect().right > column.getBoundingClientRect().right + 1)
            .map((each) => each.textContent)"""
    )


def test_from_a_sweep_to_an_empty_queue(distro, serve, page, server, monkeypatch):
    note = f"Fixed {cve_of('HUM-3')}, a read past the table."
    distro.package(files={"NEWS": f"{note}\n"})
    distro.backportable("HUM-1")
    distro.backportable("HUM-2", part="kern")
    distro.ticket("HUM-3", assessment="NEEDS REVIEW")
    model = FakeGemini(server, answer("needs_human"))
    model.script(call("read_package_source", path="NEWS"), answer("already_fixed", cite("T1", note)))
    distro.config["model"] = model.config
    monkeypatch.setenv("GOOGLE_API_KEY", API_KEY)
    host, history = serve()
    sweep = history.start("sweep/sweep")
    assert history.end_of(sweep) == "COMPLETED"

    page.goto(f"{host.url}/v2/runs/flow-run/{sweep}?tab=Artifacts")
    page.get_by_role("link", name="3 attempted").click()
    page.get_by_role("link", name="Open the queue").click()
    expect(page.get_by_role("heading", name="Approve a change (2)")).to_be_visible()
    dashboard = page.url
    page.get_by_text("The change", exact=True).first.click()
    expect(page.get_by_text("if (at >= size)").first).to_be_visible()

    def decide(choice, reason=None):
        before = {run["id"] for run in history.all("flow_runs")}
        page.get_by_role("link", name=choice, exact=True).first.click()
        enter(page.get_by_role("textbox", name="reviewer"), "Ada")
        if reason:
            enter(page.get_by_role("textbox", name="reason"), reason)
        page.get_by_role("button", name="Submit").click()
        (run,) = eventually(lambda: {run["id"] for run in history.all("flow_runs")} - before)
        assert history.end_of(run) == "COMPLETED", history.flow_run(run)["state"]["message"]
        page.goto(dashboard)

    decide("approve")
    decide("reject", "It breaks the ABI")
    expect(page.get_by_text("The model proposes already_fixed").first).to_be_visible()
    decide("approve")

    for heading in ("Finish by hand (1)", "Waiting for upstream or a build (1)", "Settled (1)"):
        expect(page.get_by_role("heading", name=heading)).to_be_visible()
    expect(page.get_by_text("It breaks the ABI").first).to_be_visible()
    assert [distro.writes(f"HUM-{number}") for number in (1, 2, 3)] == [(0, 0, 1), (0, 0, 0), (0, 0, 0)]

    assert history.end_of(history.start("eval/eval", reviewed=True)) == "COMPLETED"
    events = history.post("/events/filter", filter={"event": {"prefix": ["prefect.artifact."]}})["events"]
    assert events and cve_of("HUM-1") not in str(events)
    for artifact in history.all("artifacts"):
        if artifact["type"] == "markdown":
            page.goto(f"{host.url}/v2/artifacts/artifact/{artifact['id']}")
            assert overflowing(page) == [], artifact["key"]


def test_a_ticket_of_a_grouped_sweep_is_retried(distro, serve, page):
    keys = [f"HUM-{number}" for number in (1, 2, 3)]
    for key, part in zip(keys, PARTS, strict=True):
        distro.backportable(key, part=part)
    distro.server.fail("/work-items/", Reply(403, {"detail": "no submit permission"}))
    host, history = serve()
    sweep = history.start("sweep/sweep", group=True, submit_mr=True, post_comment=True)
    assert history.end_of(sweep) == "FAILED"
    (queue,) = history.all("artifacts", artifacts={"key": {"any_": ["queue"]}})

    page.goto(f"{host.url}/v2/artifacts/artifact/{queue['id']}")
    expect(page.get_by_role("heading", name="Failed (3)")).to_be_visible()
    (run,) = (child["id"] for child in history.children(sweep) if child["name"] == "HUM-2")
    page.goto(f"{host.url}/v2/runs/flow-run/{run}")
    from_menu(page, "Retry")
    eventually(lambda: history.flow_run(run)["state_type"] == "COMPLETED")

    assert [distro.writes(key) for key in keys] == [(1, 1, 1)] * 3
    assert ["failed" in each["description"] for each in history.artifacts(run)] == [False]
    page.goto(f"{host.url}/v2/artifacts/artifact/{queue['id']}")
    expect(page.get_by_role("heading", name="Waiting for upstream or a build (3)")).to_be_visible()


def test_the_html_page_filters_and_fetches_nothing(distro, machine, page, tmp_path):
    distro.backportable("HUM-1")
    distro.ticket("HUM-2", assessment="NEEDS REVIEW")
    distro.jira.set("HUM-2", summary=f"{cve_of('HUM-2')} libquill: <img src={distro.server.url}/beacon>")
    host, requested = machine("host"), []
    host.run("hummingbird-cve-agent", "sweep", *distro.arguments())
    host.run("hummingbird-cve-agent", "queue", *distro.arguments(), "--html", tmp_path / "queue.html")
    page.on("request", lambda request: requested.append(request.url))

    page.set_content((tmp_path / "queue.html").read_text())

    cards = page.locator("article:visible h3")
    expect(cards).to_have_text([re.compile("HUM-1"), re.compile("HUM-2.*<img", re.DOTALL)])
    expect(page.locator(".added").first).not_to_have_css("background-color", "rgba(0, 0, 0, 0)")
    page.get_by_role("searchbox").fill(cve_of("HUM-2").lower())
    expect(cards).to_have_text([re.compile("HUM-2")])
    page.get_by_label("Finish by hand").uncheck()
    expect(page.get_by_text("No ticket to show")).to_be_visible()
    assert requested == []
