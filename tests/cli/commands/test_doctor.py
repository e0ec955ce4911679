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
    (tmp_path / "tickets/HUM-2.yaml").write_text("summary: 'CVE-2099-1000 libquil: Typo'\n")
    (tmp_path / "tickets/HUM-3.yaml").write_text("summary: CVE-2099-1001\nfixes: absent.patch\n")
    exit_code, found = findings(cli, "--workspace", tmp_path)
    assert exit_code == 2
    for cause in ("HUM-1.yaml: summary", "no rpms/libquil", "absent.patch cannot be read"):
        assert cause in found["workspace"]["detail"]


def test_a_missing_ca_file(site, cli, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(site.folder / "absent.pem"))
    assert "REQUESTS_CA_BUNDLE" in findings(cli, *site.arguments())[1]["jira"]["detail"]
