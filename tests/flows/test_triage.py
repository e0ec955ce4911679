"""`triage`, `search`, `ingest` and `sync` as commands, with and without a Prefect server."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.feeds import Feeds, days_ago, kev_entry, nvd_item
from tests.support.jira import Jira
from tests.support.knowledge import embedding_model, pdf
from tests.support.models import FakeOpenAi
from tests.support.server import Reply
from tests.support.timing import eventually

A, B = "CVE-2099-7001", "CVE-2099-7002"
SECRET = "CVE-2099-7998"
EXAMPLES = Path(__file__).parents[2] / "examples/triage"
_WITHOUT_THE_EXTRA = """
import json, sys
extra = ["faiss", "huggingface_hub", "numpy", "onnxruntime", "psycopg", "pypdf", "tokenizers"]
sys.modules.update(dict.fromkeys(extra))
from click.testing import CliRunner
from cli.main import main

runs = [CliRunner().invoke(main, line, catch_exceptions=False) for line in json.loads(sys.argv[1])]
print(json.dumps([[run.exit_code, run.stdout, run.stderr] for run in runs]))
"""


@pytest.fixture
def feeds(server):
    built = Feeds(server)
    built.nvd = [nvd_item(A, "A default password.", score=5.0), nvd_item(B, "An overflow.", score=None)]
    built.kev, built.epss = [kev_entry(A, "A default password.")], {A: 0.5}
    return built


@pytest.fixture
def command(agent, feeds, tmp_path):
    """Runs a command on the Prefect server, and returns its JSON with `log` for what went to stderr."""
    embedding = embedding_model(tmp_path / "model")

    def run(*arguments, exit_code=0, embargoed=(), **sections):
        triage = {"embedding": embedding, "embargoed": list(embargoed)}
        settings = {"feeds": feeds.config, "retry": {"first_delay": 0}, "triage": triage, **sections}
        (tmp_path / "config.yaml").write_text(yaml.safe_dump(settings))
        done = agent(*arguments, "--config", tmp_path / "config.yaml", "--data-dir", tmp_path / "data")
        assert done.exit_code == exit_code, done.stderr
        return json.loads(done.stdout or "{}") | {"log": done.stderr}

    return run


def last_run(history):
    return history.post("/flow_runs/filter", sort="START_TIME_DESC", limit=1)[0]


def has_tasks(history, run, *names):
    return eventually(lambda: set(names) <= {task["name"] for task in history.tasks(run["id"])})


def test_each_step_and_tool_of_a_triage_is_a_task_run(command, history, server):
    model = FakeOpenAi(server, "Patch the first one.")
    server.fail("/nvd", Reply(503))
    report = command("triage", f"{B} {A}", model=model.config)
    assert [finding["cve"] for finding in report["findings"]] == [A, B]
    assert {"priority", "cvss_normalised", "exploit_known", "recency", "attack_vector"} < set(
        report["findings"][0]
    )
    assert (report["model_summary"], report["notes"]) == ("Patch the first one.", [])
    run = last_run(history)
    tools = ("kev_check", "nvd_lookup", "record_lookup", "epss_lookup")
    assert has_tasks(history, run, "parse_query", *tools, "assess", "scoring", "model report", "report")
    [artifact] = history.artifacts(run["id"])
    assert f"1. {A}" in artifact["data"] and f"1. {A}" in report["log"]


def test_a_sync_shows_counts_and_outlives_one_feed(command, history, server):
    server.route("GET", "/epss.csv.gz", Reply(404))
    report = command("sync", "--since", days_ago(30).date(), exit_code=1)
    assert [(item["source"], item["ingested"]) for item in report["sources"]] == [
        ("kev", 1),
        ("epss", 0),
        ("nvd", 2),
    ]
    assert "404" in report["sources"][1]["error"] and report["embedded"] == 2
    run, counts = last_run(history), "nvd: 2 fetched, 2 ingested, 0 deduplicated"
    assert run["state_type"] == "FAILED"
    assert counts in report["log"]
    assert (counts, 100) in [(item["description"], item["data"]) for item in history.artifacts(run["id"])]
    assert [hit["cve"] for hit in command("search", "credential")["results"]] == [A]


def test_one_bad_file_does_not_stop_the_others(command, history, server, tmp_path):
    (tmp_path / "scan.pdf").write_bytes(pdf(None))
    (tmp_path / "notice.pdf").write_bytes(pdf(f"{A} is a flaw in Quill."))
    model = FakeOpenAi(server, Reply(503), {"vulnerabilities": [{"cve": A, "product": "Quill"}]})
    report = command(
        "ingest", tmp_path / "scan.pdf", tmp_path / "notice.pdf", model=model.config, exit_code=1
    )
    assert "run OCR" in report["sources"][0]["error"]
    assert (report["sources"][1]["ingested"], report["model_usage"]["calls"]) == (1, 1)
    assert has_tasks(history, last_run(history), "read file", "model extract", "embed")
    assert command("search", "quill")["results"][0]["products"] == ["Quill"]


def test_an_embargoed_cve_never_reaches_the_prefect_server(command, history, tmp_path):
    secret = "CVE-2099-7999"
    (tmp_path / "feed.json").write_text(json.dumps(nvd_item(secret, product="quill")))
    command("ingest", tmp_path / "feed.json", embargoed=[secret])
    for text in (secret, "quill"):
        assert command("triage", text, embargoed=[secret])["findings"][0]["cve"] == secret
    assert has_tasks(history, last_run(history), "report")
    assert secret not in history.everything()


@pytest.fixture(params=["jira", "workspace"])
def tracker(request, server, tmp_path, monkeypatch):
    """The flags and settings of a tracker with an embargoed ticket that no sweep would see."""
    summary = f"{SECRET} quill: Undisclosed"
    if request.param == "workspace":
        (tmp_path / "tickets").mkdir()
        (tmp_path / "tickets/HUM-1.yaml").write_text(json.dumps({"summary": summary, "labels": ["embargo"]}))
        return ["--workspace", tmp_path], {}
    jira = Jira(server)
    jira.add("HUM-1", summary, labels=["embargo"])
    for name, value in jira.environment.items():
        monkeypatch.setenv(name, value)
    return [], {"jira": jira.config}


@pytest.fixture
def outside(server):
    """The settings of a model and an embedding server, and a function for all that was sent anywhere."""

    def embeddings(request):
        return Reply(
            200,
            {"data": [{"index": n, "embedding": [1.0, 0.5]} for n, _ in enumerate(request.json()["input"])]},
        )

    server.route("POST", "/ollama/embeddings", embeddings)
    settings = {
        "model": FakeOpenAi(server, *["Nothing."] * 9).config,
        "triage": {"embedding": {"provider": "openai", "base_url": f"{server.url}/ollama"}},
    }
    return settings, lambda: " ".join(f"{request.target} {request.body}" for request in server.requests)


def test_the_id_of_an_embargoed_ticket_stays_on_this_machine(command, history, tracker, outside, tmp_path):
    (flags, settings), (services, sent) = tracker, outside

    def run(*arguments):
        return command(*arguments, *flags, **settings, **services)

    (tmp_path / "notice.txt").write_text(f"{SECRET} is an undisclosed flaw in Quill.")
    assert run("ingest", tmp_path / "notice.txt")["sources"][0]["ingested"] == 1
    assert run("sync", "--feed", "kev")["embedded"] == 1
    assert run("search", SECRET, "undisclosed")["results"][0]["cve"] == SECRET
    for text in (f"{SECRET} undisclosed", "quill"):
        assert SECRET in [finding["cve"] for finding in run("triage", text)["findings"]]
    assert "default password" in sent() and "/nvd" in sent()
    assert has_tasks(history, last_run(history), "report")
    assert not re.search(f"{SECRET}|undisclosed", sent() + history.everything(), re.IGNORECASE)


@pytest.mark.parametrize("tracker", ["jira"], indirect=True)
@pytest.mark.parametrize("token", ["expired", ""])
def test_nothing_is_sent_while_the_tracker_cannot_be_asked(
    command, history, tracker, outside, tmp_path, monkeypatch, token
):
    (_, settings), (services, sent) = tracker, outside
    monkeypatch.setenv("JIRA_TOKEN", token)

    def run(*arguments, exit_code=0):
        done = command(*arguments, exit_code=exit_code, **settings, **services)
        assert "could not say which CVEs are embargoed" in done["log"] and "JIRA_TOKEN" in done["log"]
        return done

    (tmp_path / "notice.txt").write_text(f"{SECRET} is an undisclosed flaw in Quill.")
    run("ingest", tmp_path / "notice.txt", exit_code=1)
    assert run("sync", "--feed", "kev")["sources"][0]["ingested"] == 1
    assert run("search", SECRET, "password")["mode"] == "keyword"
    run("triage", SECRET, exit_code=1)
    assert run("triage", "--offline", A, SECRET)["findings"][0]["cve"] == A
    assert not re.search(f"{SECRET}|/ollama|/nvd", sent())
    assert SECRET not in history.everything()


def test_bad_usage_says_what_to_do(command, server):
    assert "run `sync` or `ingest`" in command("search", "quill", exit_code=2)["log"]
    assert "run `sync` or `ingest`" in command("triage", "--offline", A, exit_code=2)["log"]
    assert "not begun" in command("sync", "--since", "2999-01-01", exit_code=2)["log"]
    assert server.requests == []


def test_the_example_works_with_no_server_and_without_the_extra(tmp_path, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    lines = [
        ["ingest", *map(str, EXAMPLES.glob("*.json")), str(EXAMPLES / "advisory.txt")],
        ["triage", "--offline", "Quillgate", str(EXAMPLES / "requirements.txt")],
        ["search", "heap overflow"],
        ["search", "heap overflow", "--mode", "semantic"],
    ]
    arguments = json.dumps([[*line, "--data-dir", str(tmp_path)] for line in lines])
    printed = subprocess.run(
        [sys.executable, "-c", _WITHOUT_THE_EXTRA, arguments], capture_output=True, text=True
    )
    assert printed.returncode == 0, printed.stderr
    codes, outputs, logs = zip(*json.loads(printed.stdout), strict=True)
    assert codes == (0, 0, 0, 2)
    ingested, triaged, searched = map(json.loads, outputs[:3])
    assert "needs the triage extra" in ingested["notes"][0] and "needs the triage extra" in logs[3]
    assert triaged["findings"][0]["cve"] == searched["results"][0]["cve"] == "CVE-2099-1001"
    assert len(triaged["findings"]) == 5
