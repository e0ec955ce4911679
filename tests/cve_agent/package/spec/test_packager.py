import subprocess

import pytest
from pydantic import ValidationError

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec.packager import PRODUCT, packager_of
from cve_agent.package.spec.settings import BuildSettings


@pytest.fixture(autouse=True)
def global_config(tmp_path, monkeypatch):
    monkeypatch.delenv("RPM_PACKAGER", raising=False)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    return tmp_path / "gitconfig"


def test_each_source_outranks_the_one_before(tmp_path, global_config, monkeypatch):
    package = tmp_path / "repository/SPECS/quill"
    package.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", tmp_path / "repository"], check=True)
    assert packager_of(BuildSettings(), package) == PRODUCT

    global_config.write_text("[user]\nname = Zoë Global\nemail = global@example.test\n")
    assert packager_of(BuildSettings(), None) == "Zoë Global <global@example.test>"

    (tmp_path / "work").write_text("[user]\nemail = work@example.test\n")
    for folder, mail in (("elsewhere", "global"), ("repository", "work")):
        with global_config.open("a") as file:
            file.write(f'[includeIf "gitdir:{tmp_path}/{folder}/"]\npath = work\n')
        assert packager_of(BuildSettings(), package) == f"Zoë Global <{mail}@example.test>"

    subprocess.run(["git", "-C", package, "config", "user.email", "local@example.test"], check=True)
    assert packager_of(BuildSettings(), package) == "Zoë Global <local@example.test>"

    monkeypatch.setenv("RPM_PACKAGER", " Variable  Name <variable@example.test>\n")
    assert packager_of(BuildSettings(), package) == "Variable Name <variable@example.test>"

    assert packager_of(BuildSettings(packager="Set <set@example.test>"), package) == "Set <set@example.test>"


@pytest.mark.parametrize("text", ["No Mail", "<a@example.test>", "A <a@example.test>\n%prep", "A\x1b <a@b>"])
def test_a_malformed_packager_is_refused(text, monkeypatch):
    with pytest.raises(ValidationError, match="Name <mail>"):
        BuildSettings(packager=text)
    monkeypatch.setenv("RPM_PACKAGER", text)
    with pytest.raises(Unsupported, match="RPM_PACKAGER is not"):
        packager_of(BuildSettings(), None)


def test_a_damaged_git_configuration_is_named(global_config):
    global_config.write_text("[user\n")
    with pytest.raises(Unsupported, match="git's configuration cannot be read"):
        packager_of(BuildSettings(), None)
