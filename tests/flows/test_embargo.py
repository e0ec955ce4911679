"""A ticket that is embargoed after the agent has worked on it."""

import os
import stat
from pathlib import Path

import pytest

from tests.support.distribution import PARTS, cve_of
from tests.support.models import answer, call
from tests.support.server import Reply

EMBARGOES = {
    "field": lambda distro: distro.jira.set("HUM-71", customfield_10860={"value": "True"}),
    "ids": lambda distro: distro.config.update(triage={"embargoed": [cve_of("HUM-71")]}),
    "hidden": lambda distro: distro.jira.issues.pop("HUM-71"),
}


def kept_files():
    roots = (Path(os.environ[name], "hummingbird-cve-agent") for name in ("XDG_DATA_HOME", "XDG_CACHE_HOME"))
    return [path for root in roots for path in (root, *root.rglob("*"))]


def holders(text):
    return [path.name for path in kept_files() if path.is_file() and text.encode() in path.read_bytes()]


@pytest.mark.parametrize(
    ("how", "command"), [*((how, "sweep") for how in EMBARGOES), ("field", "run"), ("hidden", "run")]
)
def test_nothing_of_it_is_left(distro, sweep, run, history, how, command):
    distro.backportable("HUM-71")
    sweep("--submit-mr")
    distro.server.fail("/storage/", *[Reply(403)])
    sweep("--refresh", exit_code=1)
    assert sorted(holders(cve_of("HUM-71"))) == ["HUM-71.json", "store.sqlite"]

    EMBARGOES[how](distro)
    sweep() if command == "sweep" else run("HUM-71", exit_code=how == "hidden")

    assert holders(cve_of("HUM-71")) == []
    assert cve_of("HUM-71") not in str(history.all("artifacts")).upper()


def test_a_closed_ticket_keeps_its_result(distro, sweep, store):
    distro.backportable("HUM-1")
    sweep()
    distro.jira.close("HUM-1")
    sweep()
    distro.server.requests.clear()
    sweep()
    assert store.result("HUM-1").result.file_actions and not distro.server.seen("HUM-1")


def test_it_gets_no_further_model_call(distro, run, model, store):
    distro.package()
    distro.ticket("HUM-71", assessment="NEEDS REVIEW")
    model.script(call("list_package_files"), answer("needs_human"))
    model.server.fail("", lambda request: (EMBARGOES["field"](distro), model.server.answer(request))[1])
    result = run("HUM-71")
    assert ("embargoed" in result["summary"], len(model.bodies), store.result("HUM-71")) == (True, 1, None)


def test_what_is_stored_is_private(distro, sweep):
    distro.backportable("HUM-1")
    sweep("--submit-mr")
    private = [path for path in kept_files() if "hummingbird-cve-agent" in (path.name, path.parent.name)]
    private += [path for path in kept_files() if path.name == "store.sqlite"]
    assert len(private) > 3 and not [path for path in private if stat.S_IMODE(path.stat().st_mode) & 0o077]


@pytest.mark.parametrize(("how", "flags"), [("hidden", ()), ("field", ("--max-cost", "0"))])
def test_nothing_is_left_of_a_ticket_that_got_no_result(distro, sweep, history, model, how, flags):
    distro.package()
    distro.ticket("HUM-71", assessment="NEEDS REVIEW")
    if not flags:
        distro.server.fail("/storage/", Reply(403))
    sweep(*flags, exit_code=int(not flags))
    assert cve_of("HUM-71") in str(history.all("artifacts"))

    EMBARGOES[how](distro)
    sweep()

    assert holders(cve_of("HUM-71")) == []
    assert cve_of("HUM-71") not in str(history.all("artifacts")).upper()


def group(distro):
    for key, part in zip(("HUM-70", "HUM-71", "HUM-72"), PARTS, strict=True):
        distro.backportable(key, part=part)


def test_its_fix_leaves_the_pages_of_its_group(distro, sweep, history):
    group(distro)
    sweep("--group")
    EMBARGOES["field"](distro)
    sweep("--group")
    assert cve_of("HUM-71") not in str(history.all("artifacts")).upper()


@pytest.mark.parametrize("moment", ["HUM-70/comment", "HUM-72/attachments"])
def test_its_fix_leaves_a_group_that_is_being_published(distro, sweep, history, moment):
    group(distro)
    distro.server.fail(
        moment, lambda request: (EMBARGOES["field"](distro), distro.server.answer(request))[1], method="POST"
    )
    report = sweep("--group", "--post-comment")
    assert report["by_key"]["HUM-70"]["writes"] == ["comment", "attachment"]
    later_uploads = distro.jira.uploads("HUM-70") if "comment" in moment else []
    assert cve_of("HUM-71") not in str([report["tickets"], history.all("artifacts"), later_uploads]).upper()
