"""A spec can neither run code nor use up the machine."""

import json
import resource
import subprocess
import sys

import pytest

from cve_agent.settings import Settings
from cve_agent.source.package import PackageSource
from cve_agent.spec.edit import add_patches
from tests.support.packages import make_package
from tests.support.specs import spec_text


def doubling(kind, seed):
    lines = [f"%{kind} m{n + 1} %{{m{n}}}%{{m{n}}}" for n in range(50)]
    return "\n".join([f"%{kind} m0 {seed}", *lines, "URL: %{m50}"])


BOMBS = {
    "lazy doubling": (spec_text(doubling("define", "x" * 500)), "MiB"),
    "eager doubling": (spec_text(doubling("global", "x")), "MiB"),
    "doubling of nothing": (spec_text(doubling("define", "%{nil}")), "steps"),
    "doubling of shell": (spec_text(doubling("define", "%(echo a | tr a b)")), "steps"),
    "recursion": (spec_text("%define a %{a}\nURL: %a"), "deep"),
    "recursion in an expression": (spec_text("%define a %[((((((((%{a}))))))))]\nURL: %a"), "deep"),
    "recursion in a native macro": (spec_text("%define srcname %pypi_source\nURL: %srcname"), "deep"),
    "nested braces": (spec_text("URL: " + "%{?name:" * 50_000 + "}" * 50_000), "deep|steps"),
    "nested undefined macros": (spec_text("URL: " + "%{x:" * 50_000 + "}" * 50_000), "steps"),
    "nested brackets": (spec_text("%if " + "(" * 150 + "1" + ")" * 150 + "\n%endif"), "deep"),
    "nested conditions": (spec_text("%if 1\n" * 1000), "deep"),
    "nested quotes": (spec_text("", "%setup\necho " + '"$(' * 5000), "deep"),
    "self-inclusion": (spec_text("%include %{_sourcedir}/bomb.spec"), "deep|twice"),
    "brace expansion": (spec_text("Patch: a", "%setup\nrm " + "{a,b}" * 60 + "\n%patch 0"), "too many words"),
    "variable doubling": (spec_text("Patch: a", "%setup\na=x\n" + "a=$a$a\n" * 20 + "%patch 0"), "too long"),
    "many patches applied often": (
        spec_text("Patch: a\n" * 4000, "%setup\n" + "%autopatch\n" * 4000),
        "steps",
    ),
    "huge file": (spec_text("#" * 5 * 2**20), "4 MiB"),
}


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
    with PackageSource(checkout, Settings()) as source:
        assert source.paths() == ["run.sh"]
        assert add_patches(source.spec, ["new.patch"], base_release=None).builds[0].stack
    assert not marker.exists()
