import json

from click.testing import CliRunner

from cli.main import main
from tests.support.specs import spec_text

TAGS = "Patch2: b.patch\n%if 0%{?rhel}\nPatch1: rhel.patch\n%endif"


def inspect(*arguments):
    run = CliRunner().invoke(main, ["inspect", *map(str, arguments)])
    return run.exit_code, [json.loads(line) for line in run.stdout.splitlines()]


def test_each_input_gets_a_line_whatever_the_others_hold(tmp_path):
    (tmp_path / "quill").mkdir()
    (tmp_path / "quill/quill.spec").write_text(spec_text(TAGS))
    (tmp_path / "bad.spec").write_text(spec_text("Patch: %(date)"))
    status, (bad, good) = inspect(tmp_path / "bad.spec", tmp_path / "quill")
    assert status == 0
    assert (bad["path"], bad["supported"], bad["patches"]) == (str(tmp_path / "bad.spec"), False, [])
    assert bad["reason"].endswith("Patch: %(date)")
    assert (good["supported"], good["reason"], good["patches"]) == (True, None, ["b.patch"])
    assert [step["step"] for step in good["prep"]] == ["remove", "unpack", "enter", "apply_patch"]


def test_a_missing_path_is_bad_usage_but_stops_nothing(tmp_path):
    (tmp_path / "quill.spec").write_text(spec_text())
    status, lines = inspect(tmp_path / "none.spec", tmp_path)
    assert (status, [line["supported"] for line in lines]) == (2, [False, True])


def test_the_profile_comes_from_the_flag_or_else_the_settings(tmp_path):
    (tmp_path / "quill.spec").write_text(spec_text(TAGS))
    (tmp_path / "config.yaml").write_text("build:\n  profile: centos-stream\n")
    configured = [tmp_path, "--config", tmp_path / "config.yaml"]
    assert inspect(*configured)[1][0]["patches"] == ["b.patch", "rhel.patch"]
    assert inspect(*configured, "--profile", "fedora")[1][0]["patches"] == ["b.patch"]
