from dataclasses import astuple

import pytest

from cve_agent.package.spec.plan import Opaque
from tests.support.specs import build_of


def steps_after_setup(script):
    steps = build_of("Source1: extra.tar.gz", f"%setup -n q\n{script}").steps[3:]
    return [(type(step).__name__, *astuple(step)[2:]) for step in steps]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ('if [ "%{version}" != 1 ]; then\necho stale >&2\nexit 1\nfi', []),
        ("echo hi; chmod -x a; ls | wc -l # rm a\n%{gpgverify} --keyring=k", []),
        (
            "rm -rf a/{b,c} '*' *.o $RPM_BUILD_ROOT",
            [("Remove", ("q/a/b", "q/a/c", "q/[*]", "q/*.o"), True, True)],
        ),
        ('d="a b"\nrm $d "$d"', [("Remove", ("q/a", "q/b", "q/a b"), False, False)]),
        ("cd src || exit 1\nmv a ..", [("Enter", "q/src"), ("Move", ("q/src/a",), "q/src/..")]),
        (
            "(cd a && mkdir b)\nmkdir c",
            [("Enter", "q/a"), ("MakeDirectory", "q/a/b"), ("Enter", "q"), ("MakeDirectory", "q/c")],
        ),
        ('(\ncd "$(dirname %{SOURCE0})"\nsha256sum -c sums\n)\nmkdir c', [("MakeDirectory", "q/c")]),
        ("tar xzf %{S:1} -C v --strip-components=1", [("Unpack", "extra.tar.gz", "q/v", 1, False)]),
        ("gzip -dc %{SOURCE1} | tar -xf -", [("Unpack", "extra.tar.gz", "q", 0, False)]),
        ("cp %{SOURCE1} /usr/share/x/y .", [("CopyIn", "extra.tar.gz", "q"), ("Taint", ("q/y",), ())]),
        ("sed -i.bak -e 's/[/]w/e/;/x/d' a", [("Taint", ("q/a", "q/a.bak"), ())]),
        ("perl -pi -e 's|a|b|g' a", [("Taint", ("q/a",), ())]),
        ("cat > a <<'E'\nrm -rf $(b)\nE", [("Taint", ("q/a",), ())]),
        ("[ -d a ] && rm -r a", [("Taint", ("q/a",), ())]),
        ("%if %(date)\nrm a\n%endif", [("Taint", ("q/a",), ())]),
        ("ln -sr a b", [("Taint", ("q/a",), ()), ("Taint", ("q/b",), ())]),
        ("find . -type f -name '*.o' -delete", [("RemoveFound", ("q",), ("*.o",), "f")]),
        ("find -name '*.c' -o -name '*.h' | xargs sed -i 1d", [("Taint", ("q",), ("*.c", "*.h"))]),
        ("find a ! -name '*.c' -delete", [("Taint", ("q/a",), ())]),
        ("find -maxdepth 1 -name x -exec rm -rf {} +", [("Taint", ("q",), ())]),
        (r"find -name '*.c' -exec chmod -x {} \;", []),
    ],
)
def test_commands_are_modelled_or_bounded(script, expected):
    assert steps_after_setup(script) == expected


@pytest.mark.parametrize(
    "script",
    [
        "autoreconf --make",
        "for f in a b; do\nrm $f\ndone",
        "case x in\nx) rm a;;\nesac",
        "if test -f a; then exit 0; fi",
        "if test -f a; then echo b > a; fi",
        "if test $(make); then exit 1; fi",
        "if test -f a; then rm a; fi",
        "rm $UNSET",
        "rm %{undefined_macro}",
        "rm -r ../../outside",
        "rm --one-file-system a",
        "echo $(make)",
        "cat <<E\n`make`\nE",
        "sed -i 's/a/b/e' a",
        "sed -n 'w out' a",
        "sed -i -f script a",
        "perl -pi -e 's/a/`x`/e' a",
        "perl -e 'unlink q(a)'",
        "export TAR_OPTIONS=-k",
        "tar czf a.tgz a",
        "find -name x -fprint out",
        r"find -name x -exec cp a {} \;",
        "test -d a && cd a",
        "rm a &",
        "(cd $ELSEWHERE; echo a > b)",
        "(cd $(make); ls)",
        "diff <(make) a",
    ],
)
def test_everything_else_is_opaque(script):
    assert [step[0] for step in steps_after_setup(script)] == ["Opaque"]


def test_steps_go_on_after_a_program_but_not_after_a_possible_cd():
    assert [step[0] for step in steps_after_setup("./autogen.sh\nrm a")] == ["Opaque", "Remove"]
    for script in ("if true; then cd a; fi", ". ./env", "%vendor_magic"):
        assert [step[0] for step in steps_after_setup(f"{script}\nrm a")] == ["Opaque", "Opaque"]


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("# Later.\nfunction f () {\n  if true; then cd a; fi\n}\nrm a", ["Remove"]),
        ("f() { cd a; }\nf\nrm a", ["Opaque", "Opaque"]),
        ("sed() { cd a; }\nsed -i 1d b\nrm a", ["Opaque", "Opaque"]),
        ("cd() { rm -r src; }\nrm a", ["Opaque", "Opaque"]),
        ("cat() { rm -r src; }\nrm a", ["Opaque", "Opaque"]),
        ("f() { :; } && { rm -r src; }\nrm a", ["Opaque", "Opaque"]),
    ],
)
def test_defining_a_function_does_nothing_until_it_is_called(script, expected):
    assert [step[0] for step in steps_after_setup(script)] == expected


def test_a_step_carries_its_line():
    step = build_of("", "%setup\n\n%{__make} \\\n  clean").steps[-1]
    assert step == Opaque(14, r"%{__make} \ clean", "'make' is not a modelled command")
