import json

from tests.support.jira import TOKEN


def test_saved_blocks_run_a_ticket_without_a_file_or_the_environment(site, agent, history, monkeypatch):
    site.backportable("HUM-1")
    assert agent("register", "--blocks", "saved", *site.arguments()).exit_code == 0
    for name in site.environment:
        monkeypatch.delenv(name)
    site.config = {"discovery": {"sources": []}}

    done = agent("run", "HUM-1", "--blocks", "saved", "--submit-mr", *site.arguments())

    assert (json.loads(done.stdout)["status"], site.writes("HUM-1")) == ("needs_change", (0, 0, 1))
    assert TOKEN not in history.everything()


def test_an_edit_stands_until_the_same_field_changes_in_the_file(site, agent, monkeypatch):
    from blocks.jira import JiraBlock

    agent("register", "--blocks", "edited", *site.arguments())
    block = JiraBlock.load("edited")
    block.jira = block.jira.model_copy(update={"component": "Edited"})
    block.save("edited", overwrite=True)

    monkeypatch.setenv("JIRA_TOKEN", "a-rotated-token")
    agent("register", "--blocks", "edited", *site.arguments())

    block = JiraBlock.load("edited")
    assert (block.jira.component, block.jira_token.get_secret_value()) == ("Edited", "a-rotated-token")


def test_blocks_that_do_not_exist(agent):
    done = agent("run", "HUM-1", "--blocks", "absent")
    assert done.exit_code == 2 and "`hummingbird-cve-agent register` creates it" in done.stderr


def test_a_model_that_is_removed_from_the_file_is_turned_off(site, agent):
    from blocks.model import ModelBlock

    site.config["model"] = {"provider": "openai", "name": "m", "base_url": f"{site.server.url}/v1"}
    agent("register", "--blocks", "removed", *site.arguments())
    assert ModelBlock.load("removed").model
    del site.config["model"]
    agent("register", "--blocks", "removed", *site.arguments())
    assert ModelBlock.load("removed").model is None
