import json

import pytest

from tests.support.jira import TOKEN

pytestmark = pytest.mark.usefixtures("prefect_api")


def test_saved_blocks_run_a_ticket_without_a_file_or_the_environment(distro, agent, history, monkeypatch):
    distro.backportable("HUM-1")
    assert agent("register", "--blocks", "saved", *distro.arguments()).exit_code == 0
    for name in distro.environment:
        monkeypatch.delenv(name)
    distro.config = {"discovery": {"sources": []}}

    done = agent("run", "HUM-1", "--blocks", "saved", "--submit-mr", *distro.arguments())

    assert (json.loads(done.stdout)["status"], distro.writes("HUM-1")) == ("needs_change", (0, 0, 1))
    assert TOKEN not in history.everything()


def test_an_edit_stands_until_the_same_field_changes_in_the_file(distro, agent, monkeypatch):
    from blocks.jira import JiraBlock

    agent("register", "--blocks", "edited", *distro.arguments())
    block = JiraBlock.load("edited")
    block.jira = block.jira.model_copy(update={"component": "Edited"})
    block.save("edited", overwrite=True)

    monkeypatch.setenv("JIRA_TOKEN", "a-rotated-token")
    agent("register", "--blocks", "edited", *distro.arguments())

    block = JiraBlock.load("edited")
    assert (block.jira.component, block.jira_token.get_secret_value()) == ("Edited", "a-rotated-token")


def test_blocks_that_do_not_exist(agent):
    done = agent("run", "HUM-1", "--blocks", "absent")
    assert done.exit_code == 2 and "`hummingbird-cve-agent register` creates it" in done.stderr


def test_a_model_that_is_removed_from_the_file_is_turned_off(distro, agent):
    from blocks.model import ModelBlock

    distro.config["model"] = {"provider": "openai", "name": "m", "base_url": f"{distro.server.url}/v1"}
    agent("register", "--blocks", "removed", *distro.arguments())
    assert ModelBlock.load("removed").model
    del distro.config["model"]
    agent("register", "--blocks", "removed", *distro.arguments())
    assert ModelBlock.load("removed").model is None
