"""A spec can neither run code nor use up the machine."""

import json
import resource
import subprocess
import sys

import pytest

from cve_agent.base.errors import Unsupported
from cve_agent.package.source.package import PackageSource
from cve_agent.package.spec.edit import add_patches
from tests.support.packages import make_package
from tests.support.specs import BOMBS, build_of, layers


@pytest.mark.parametrize(("text", "reason"), BOMBS.values(), ids=BOMBS)
def test_a_bomb_is_refused_within_memory_and_cpu_caps(tmp_path, text, reason):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (10, 10))

    (tmp_path / "bomb.spec").write_text(text)
    command = [sys.executable, "-c", "from cli.main import main; main()", "inspect", tmp_path]
    run = subprocess.run(command, capture_output=True, preexec_fn=cap, check=True)
    result = json.loads(run.stdout)
    assert not result["supported"]
    assert any(word in result["reason"] for word in reason.split("|"))


def test_a_long_spec_may_take_more_steps_than_a_short_one():
    tags = layers(8, "%{N}%{N}", "%{nil}") + "%m8\n" * 110
    with pytest.raises(Unsupported, match="steps"):
        build_of(tags)
    assert build_of(tags + f"# {'word ' * 20}\n" * 2000).name == "quill"


def test_shell_lua_and_prep_never_run(tmp_path):
    marker = tmp_path / "marker"
    preamble = (
        f"%global by_shell %(touch {marker})\n"
        f"%global by_idiom %(echo a | sed 's|a|touch {marker}|e')\n"
        f'%global by_lua %{{lua: io.open("{marker}", "w"):close()}}\n'
        f"# %(touch {marker})"
    )
    prep = f"%autosetup -p1\ntouch {marker}\necho `touch {marker}`\nsh ./run.sh"
    checkout = make_package(tmp_path / "quill", {"run.sh": f"touch {marker}\n"}, preamble=preamble, prep=prep)
    with PackageSource(checkout) as source:
        assert source.paths() == ["run.sh"]
        assert add_patches(source.spec, ["new.patch"], base_release=None).spec.builds[0].stack
    assert not marker.exists()
