"""What each language's own tools package."""

import json
import re
from collections.abc import Iterator

from cve_agent.package.shipping.files import Files, ancestors, directory_of, joined, name_of, text_of
from cve_agent.package.shipping.names import is_program, suggested_role, suggestive_directory
from cve_agent.package.shipping.patterns import covers

_PYTHON_MANIFESTS = ("pyproject.toml", "setup.cfg", "setup.py")
_JAVA_MANIFESTS = ("pom.xml", "build.gradle", "build.gradle.kts", "build.xml", "build.sbt")
# The settings that put files into a wheel, each with its value.
_PYTHON_CONTENT = re.compile(
    r"(?<![\w.-])(?:packages|py[-_]modules|scripts|data[-_]files|package[-_]dir|force-include|only-include)"
    r"[ \t]*+=[ \t]*+(\[[^\]]{0,4000}+|\{[^}]{0,4000}+|[^\n]*+(?:\n[ \t]++[^\n=]++(?=\n))*+)"
)
_GEM_CONTENT = re.compile(r"\.(?:require_paths?|executables|extensions|bindir)\b[^\n]*")

# With these, more than `src/` may be packaged.
_SEARCHES = re.compile(
    r"find_\w*packages|find_namespace|find:|packages\.find|targets\.wheel|tool\.(?:poetry|pdm)"
)


def _is_in_wheel(top: str, settings: str) -> bool:
    named = re.compile(rf"(?<![\w./-]){re.escape(top)}(?![\w-])")
    return any("find" not in value and named.search(value) for value in _PYTHON_CONTENT.findall(settings))


class Toolchains:
    def __init__(self, files: Files) -> None:
        self._files = files

    def verdicts(self, path: str) -> Iterator[bool]:
        """Whether it ships, from each toolchain that has a rule for it. May raise Unsupported."""
        for rule in (self._go, self._cargo, self._java, self._python, self._npm, self._gem, self._perl):
            if (verdict := rule(path)) is not None:
                yield verdict

    def _project(self, path: str, *manifests: str) -> tuple[str, str] | None:
        """The directory of the nearest manifest outside the tests, and the path from there."""
        for directory in ancestors(suggestive_directory(path) or path):
            if any(self._files.exists(joined(directory, name)) for name in manifests):
                return directory, path.removeprefix(directory).lstrip("/")
        return None

    def _go(self, path: str) -> bool | None:
        if not self._project(path, "go.mod"):
            return None
        if "testdata" in path.split("/"):
            return False
        # Any other package can be imported or built.
        return True if path.endswith(".go") else None

    def _cargo(self, path: str) -> bool | None:
        if not (project := self._project(path, "Cargo.toml")):
            return None
        directory, inner = project
        manifest = text_of(self._files, joined(directory, "Cargo.toml"))
        tables = re.findall(
            r"(?m)^\[+(?:lib|bin|package|dependencies[^\]\n]*)\]+\n((?:[^\[\n].*\n?|\n)*)", manifest
        )
        named = re.findall(r"""(?:path|build)\s*=\s*['"]([^'"\n]+)""", "\n".join(tables))
        if any(
            covers(joined("", directory_of(each) or each if each.endswith(".rs") else each), inner)
            for each in named
        ):
            return True
        if inner.startswith("src/"):
            return not self._is_test_module(path) if path.endswith(".rs") else None
        return False if inner.startswith(("tests/", "benches/", "fuzz/")) or not is_program(path) else None

    def _is_test_module(self, path: str) -> bool:
        """Whether it, or a module around it, is declared under `#[cfg(test)]` and in no other way."""
        for module in (path.removesuffix(".rs"), *ancestors(path)):
            parent = directory_of(module)
            owners = (f"{parent}.rs", *(joined(parent, name) for name in ("mod.rs", "lib.rs", "main.rs")))
            declared = rf"(#\[cfg\(test\)\]\s*)?(?:pub(?:\(\w+\))? )?mod {re.escape(name_of(module))};"
            guards = [
                guard for owner in owners for guard in re.findall(declared, text_of(self._files, owner))
            ]
            if guards and all(guards):
                return True
        return False

    def _java(self, path: str) -> bool | None:
        if not (project := self._project(path, *_JAVA_MANIFESTS)):
            return None
        directory, inner = project
        if "/src/main/" in f"/{inner}":
            return True
        if not re.search(r"(?:^|/)src/(?:test|it|\w+Test)/", inner):
            return True if path.endswith((".java", ".kt", ".scala")) else None
        pom = text_of(self._files, joined(directory, "pom.xml"))
        return re.search(r"<sourceDirectory>[^<]*src(?:/test[^<]*|/?)<", pom) is not None

    def _python(self, path: str) -> bool | None:
        files, outermost = self._files, suggestive_directory(path)
        if any(each and files.exists(f"{each}/__init__.py") for each in ancestors(outermost or path)):
            return True
        if not (project := self._project(path, *_PYTHON_MANIFESTS)):
            return None
        directory, inner = project
        top = inner.partition("/")[0].removesuffix(".py")
        settings = self._python_settings(directory)
        if _is_in_wheel(top, settings):
            return True
        if joined(directory, top) != (outermost or path.removesuffix(".py")):
            # It may lie in a namespace package, which has no __init__.py.
            return True if path.endswith(".py") else None
        is_package = files.exists(joined(directory, f"{top}/__init__.py")) or "find_namespace" in settings
        searches_top = re.search(r"find(?:_namespace)?(?:_packages\(\s*\)|:)", settings)
        return bool(
            is_package and searches_top and not re.search(r"(?m)^\s*(?:where|exclude|include)\s*=", settings)
        )

    def _python_settings(self, directory: str) -> str:
        return "\n".join(text_of(self._files, joined(directory, name)) for name in _PYTHON_MANIFESTS)

    def supports_tests(self, path: str) -> bool:
        """Whether it is in a Python package beside `src/` that only tests import. May raise Unsupported."""
        files, top = self._files, path.partition("/")[0]
        if top == "src" or not (path.endswith(".py") and files.exists(f"{top}/__init__.py")):
            return False
        settings = self._python_settings("")
        is_src_layout = any(
            re.fullmatch(r"src/\w+/__init__\.py", each) for each in files.named("__init__.py")
        )
        if (
            not (is_src_layout and settings.strip())
            or _is_in_wheel(top, settings)
            or _SEARCHES.search(settings)
        ):
            return False
        others = (each for each in files.paths() if each.endswith(".py") and not each.startswith(f"{top}/"))
        users = {suggested_role(each) for each in others if top.encode() in (files.read(each) or b"")}
        return "test" in users and "source" not in users

    def _npm(self, path: str) -> bool | None:
        if not (project := self._project(path, "package.json")):
            return None
        directory, inner = project
        try:
            manifest = json.loads(self._files.read(joined(directory, "package.json")) or b"")
        except (ValueError, RecursionError):
            return True
        if not isinstance(manifest, dict):
            return True
        entries = json.dumps([manifest.get(key) for key in ("main", "module", "bin", "browser", "exports")])
        named = [joined("", each) for each in re.findall(r'"([^"]+)"', entries)]
        if any(
            each in (inner, inner.rpartition(".")[0]) or ("*" in each and "/" in each and covers(each, inner))
            for each in named
        ):
            return True
        listed = manifest.get("files")
        patterns = [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []
        if any(covers(joined("", each.lstrip("/")), inner) for each in patterns) and not any(
            covers(each[1:], inner) or covers(f"**/{each[1:]}", inner)
            for each in patterns
            if each.startswith("!")
        ):
            return True
        # Another language's code, or a module among the others, is not for npm to judge.
        is_apart = suggestive_directory(inner) == inner.partition("/")[0] or re.search(
            r"__tests__/|[.](test|spec)[.]|^test[^/]*$", inner
        )
        is_foreign = is_program(path) and not re.search(r"\.[cm]?[jt]sx?$", path)
        return False if is_apart and not is_foreign else None

    def _gem(self, path: str) -> bool | None:
        if not (project := self._project(path, "Gemfile", "Rakefile")) and not path.endswith(".rb"):
            return None
        directory, inner = project or ("", path)
        specs = [
            each
            for each in self._files.paths()
            if each.endswith(".gemspec") and directory_of(each) == directory
        ]
        if not specs:
            return None
        top = inner.partition("/")[0]
        settings = " ".join(
            each for spec in specs for each in _GEM_CONTENT.findall(text_of(self._files, spec))
        )
        return top in ("lib", "bin", "exe", "ext", "app", *re.findall(r"\w+", settings))

    def _perl(self, path: str) -> bool | None:
        if not (project := self._project(path, "Makefile.PL", "Build.PL")):
            return None
        top = project[1].partition("/")[0]
        return (
            False
            if top in ("t", "xt", "test.pl")
            else True
            if top in ("lib", "bin", "script") and is_program(path)
            else None
        )
