import json


def findings(cli, *arguments):
    done = cli("doctor", *arguments)
    return done.exit_code, {item["check"]: item for item in json.loads(done.stdout)["checks"]}


def test_a_sound_set_up(distro, cli):
    distro.package()
    exit_code, found = findings(cli, *distro.arguments())
    assert exit_code == 0
    assert {name for name, item in found.items() if item["status"] != "ok"} == {"model", "github"}
    assert not distro.server.seen("comment|attachments|work-items", "POST")


def test_each_fault_has_its_remedy(distro, cli, monkeypatch):
    distro.jira.token = "a-newer-token"
    distro.config["jira"] = distro.jira.config | {"analysis_authors": []}
    monkeypatch.setenv("WORKQUEUE_SERVICE_TOKEN", "stale")
    exit_code, found = findings(cli, *distro.arguments())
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
    (tmp_path / "tickets/HUM-2.yaml").write_text("summary: 'CVE-2099-1000 libquil: Typo'\n")
    (tmp_path / "tickets/HUM-3.yaml").write_text("summary: CVE-2099-1001\nfixes: absent.patch\n")
    exit_code, found = findings(cli, "--workspace", tmp_path)
    assert exit_code == 2
    for cause in ("HUM-1.yaml: summary", "no directory rpms/libquil", "absent.patch cannot be read"):
        assert cause in found["workspace"]["detail"]


def test_a_missing_ca_file(distro, cli, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(distro.folder / "absent.pem"))
    assert "REQUESTS_CA_BUNDLE" in findings(cli, *distro.arguments())[1]["jira"]["detail"]
