"""Invented specs for the evaluator's tests."""

from cve_agent.spec.evaluate import evaluate
from cve_agent.spec.settings import BuildSettings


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
