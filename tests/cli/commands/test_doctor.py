import json


def findings(cli, *arguments):
    done = cli("doctor", *arguments)
    return done.exit_code, {item["check"]: item for item in json.loads(done.stdout)["checks"]}


def test_a_sound_set_up(site, cli):
    site.package()
    exit_code, found = findings(cli, *site.arguments())
    assert exit_code == 0
    assert {name for name, item in found.items() if item["status"] != "ok"} == {"model", "github"}
    assert not site.server.seen("comment|attachments|work-items", "POST")


def test_each_fault_has_its_remedy(site, cli, monkeypatch):
    site.jira.token = "a-newer-token"
    site.config["jira"] = site.jira.config | {"analysis_authors": []}
    monkeypatch.setenv("WORKQUEUE_SERVICE_TOKEN", "stale")
    exit_code, found = findings(cli, *site.arguments())
    assert exit_code == 2
    assert {name for name, item in found.items() if item["status"] == "failed"} == {
        "jira",
        "pulp",
        "workqueue",
    }
    assert "JIRA_TOKEN" in found["jira"]["remedy"] and "no ticket takes" in found["fast path"]["detail"]


def test_a_workspace_with_a_broken_ticket(cli, tmp_path):
    (tmp_path / "tickets").mkdir()
    (tmp_path / "tickets/HUM-1.yaml").write_text("description: no summary\n")
    exit_code, found = findings(cli, "--workspace", tmp_path)
    assert exit_code == 2 and "HUM-1.yaml: summary" in found["workspace"]["detail"]
