import pytest

from cve_agent.base.errors import InputError
from cve_agent.settings import load_settings

CLEAN = "jira:\n  url: https://jira.example.test\n  analysis_authors: [12345]\nbackport:\n  adapt: false\n"


def load(tmp_path, content):
    path = tmp_path / "config.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_settings(path)


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"---\n# My settings\n\n{CLEAN}pulp:\nmodel:\n",
        CLEAN.replace("jira:\n", "jira:\n  project: hum\n  deployment: Cloud\n")
        + "build: {profile: HUMMINGBIRD}",
        CLEAN.replace("false", "No").replace(".test", ".test/"),
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(tmp_path, saved):
    assert load(tmp_path, saved).model_dump() == load(tmp_path, CLEAN).model_dump()
    assert load(tmp_path, saved).jira.analysis_authors == ["12345"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("jira:\n  uri: x\n", "jira.uri: unknown key"),
        ("jira:\n  url: http://jira.example.test\n", "jira.url: must be an https"),
        ("jira:\n  url: https://me:planted@jira.example.test\n", "must not hold credentials"),
        ("jira: {}\njira: {}\n", "line 2 is not valid YAML: a key is given twice"),
        ("jira:\n\turl: x\n", "line 2 is not valid YAML"),
        ("a: &a [1]\nb: *a\n", "aliases"),
        ("[" * 5000, "nested over 32 deep"),
        ("- jira\n", "must hold sections"),
        (b"jira: caf\xe9\n", "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message) as caught:
        load(tmp_path, content)
    assert "planted" not in str(caught.value)
