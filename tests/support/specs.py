"""Invented specs for the evaluator's tests."""

from cve_agent.package.spec.evaluate import evaluate
from cve_agent.package.spec.settings import BuildSettings


def spec_text(tags="", prep="%autosetup -p1", *, head="", release="3%{?dist}", source="quill-1.0.tar.gz"):
    parts = [
        head,
        f"Name:           quill\nVersion:        1.0\nRelease:        {release}",
        f"Summary:        An invented package\nLicense:        MIT\nSource0:        {source}",
        tags,
        "\n%description\nAn invented package.\n",
        prep and f"%prep\n{prep}\n",
        "%build\n\n%files\n\n%changelog\n",
    ]
    return "\n".join(filter(None, parts))


def evaluated(text, directory=None, **settings):
    return evaluate(text.encode(), directory, BuildSettings(**settings))


def build_of(*arguments, **keywords):
    (build,) = evaluated(spec_text(*arguments, **keywords)).builds
    return build


def stack_of(build):
    return [step.file for step in build.stack]


def doubling(kind, seed):
    lines = [f"%{kind} m{n + 1} %{{m{n}}}%{{m{n}}}" for n in range(50)]
    return "\n".join([f"%{kind} m0 {seed}", *lines, "URL: %{m50}"])


def layers(count, uses, seed="x", options=""):
    """Macros m0 to m`count`, each of which has the body `uses`, with N for the one before."""
    lines = [f"%define m{n + 1}{options} {uses.replace('N', f'm{n}')}" for n in range(count)]
    return "\n".join([f"%define m0{options} {seed}", *lines, ""])


BOMBS = {
    "lazy doubling": (spec_text(doubling("define", "x" * 500)), "MiB"),
    "eager doubling": (spec_text(doubling("global", "x")), "MiB"),
    "doubling of nothing": (spec_text(doubling("define", "%{nil}")), "steps"),
    "doubling of shell": (spec_text(doubling("define", "%(echo a | tr a b)")), "steps"),
    "wide": (spec_text(layers(5, "%{N}" * 100) + "URL: %m5"), "one line"),
    "parametric": (spec_text(layers(40, "%{N %1}%{N -a %1}", "%1", "(a)") + "URL: %{m40 x}"), "one line"),
    "through %expand": (spec_text(layers(20, "%{expand:%%{N}%%{N}}") + "URL: %m20"), "one line"),
    "many options": (spec_text(layers(9, "%{N}%{N -" + "a" * 6000 + "}", options="(a)") + "%m9"), "one line"),
    "definitions spread over lines": (
        spec_text(layers(8, "%{N}%{N}", "%{expand:%%define a 1}") + "%m8\n" * 200),
        "evaluation takes more than 80,",
    ),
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
"""Specs that would use up time or memory, each with words of which its refusal holds one."""
