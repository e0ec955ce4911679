"""Evaluates a spec for each architecture of the build profile, or refuses with the offending line."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from cve_agent.base.errors import Unsupported
from cve_agent.package.spec import profiles, syntax
from cve_agent.package.spec.locate import within_limit
from cve_agent.package.spec.plan import ApplyPatch, Build, CopyIn, Declared, Opaque, Spec, Step, Taint, Unpack
from cve_agent.package.spec.prep import compile_prep
from cve_agent.package.spec.reader import Reader
from cve_agent.package.spec.settings import BuildSettings
from cve_agent.package.spec.unknown import is_known, refusal, shown

_PATCH_SUFFIXES = (".patch", ".diff")
_Reader = TypeVar("_Reader", bound=Reader)


def evaluate(content: bytes, directory: Path | None, settings: BuildSettings) -> Spec:
    """`directory` holds the files that the spec includes. No archive or patch is opened."""
    return evaluate_with_readers(content, directory, settings)[0]


def evaluate_again(spec: Spec, content: bytes) -> tuple[Spec, list[Reader]]:
    """With this content, which may be the spec's own."""
    return evaluate_with_readers(content, spec.directory, spec.settings, spec.deleted)


def evaluate_with_readers(
    content: bytes, directory: Path | None, settings: BuildSettings, deleted: Collection[str] = ()
) -> tuple[Spec, list[Reader]]:
    """The files `deleted` are taken to be gone from the directory."""
    text = syntax.decode(within_limit(content, "the spec"))
    readers: dict[str, Reader] = {}
    for architecture in profiles.architectures(settings):
        readers[architecture] = same_reading(readers, architecture) or Reader(
            text, directory, settings, architecture
        )
    built = {name: reader for name, reader in readers.items() if _is_built(reader, name)} or readers
    distinct = list(dict.fromkeys(built.values()))
    builds: dict[object, Build] = {}
    for reader in distinct:
        build = _build(
            reader, tuple(name for name in built if built[name] is reader), directory, text, deleted
        )
        key = (build.name, build.version, build.release, build.patches, build.steps)
        builds[key] = _merged(builds[key], build) if key in builds else build
    return Spec(content, directory, settings, tuple(builds.values()), deleted), distinct


def same_reading(readers: Mapping[str, _Reader], architecture: str) -> _Reader | None:
    """An earlier reading that looked at nothing in which this architecture differs."""
    ours = profiles.architecture_macros(architecture)
    for other, reader in readers.items():
        theirs = profiles.architecture_macros(other)
        if all(ours[name] == theirs[name] for name in ours.keys() & reader.macros.consulted):
            return reader
    return None


def _is_built(reader: Reader, architecture: str) -> bool:
    limits = reader.tags.architectures
    if architecture in limits.get("excludearch", "").replace(",", " ").split():
        return False
    allowed = limits.get("exclusivearch", architecture).replace(",", " ")
    return architecture in allowed.split() or "noarch" in allowed.split() or not is_known(allowed)


def _merged(first: Build, second: Build) -> Build:
    fields = (
        "architectures",
        "sources",
        "packages",
        "own_tags",
        "provides",
        "requires",
        "build_requires",
        "notes",
    )
    return replace(first, **{f: tuple(dict.fromkeys(getattr(first, f) + getattr(second, f))) for f in fields})  # type: ignore[arg-type]


def _build(
    reader: Reader,
    architectures: tuple[str, ...],
    directory: Path | None,
    text: str,
    deleted: Collection[str],
) -> Build:
    tags, macros = reader.tags, reader.macros
    name, version = (_required(reader, tag, text) for tag in ("name", "version"))
    patches = tuple(_printable(patch) for patch in tags.files["patch"].values())
    steps, source_directory = compile_prep(reader.prep, macros, {patch.file for patch in patches})
    _check_order(steps)
    sources = tuple(_printable(source) for source in tags.files["source"].values() if is_known(source.file))
    epoch, release, url = (
        _known(tags.main[t].text) if t in tags.main else None for t in ("epoch", "release", "url")
    )
    return Build(
        architectures=architectures,
        name=name,
        epoch=epoch,
        version=version,
        release=release,
        url=url,
        forge_url=_known(macros.value("forgeurl")),
        go_import_path=_known(macros.value("goipath")),
        sources=sources,
        patches=patches,
        steps=steps,
        source_directory=source_directory,
        packages=(name, *(shown(package) for package in tags.subpackages if is_known(package))),
        own_tags=tuple(
            (shown(package), tag, _known(value.text))
            for package, own in tags.own.items()
            for tag, value in own.items()
        ),
        provides=tuple(tags.dependencies["provides"]),
        requires=tuple(tags.dependencies["requires"]),
        build_requires=tuple(tags.dependencies["buildrequires"]),
        notes=(
            *tags.notes,
            *_unread_notes(reader, directory, {*deleted, *(each.file for each in sources + patches)}, text),
            *_unapplied_notes(patches, steps),
        ),
    )


def _known(text: str) -> str | None:
    return text if text and is_known(text) and text.isprintable() else None


def _printable(declared: Declared) -> Declared:
    """A URL with an unknown part is left out; the file's name is all that %prep needs."""
    file = declared.file if declared.file.isprintable() else shown(declared.file)
    return replace(declared, file=file, location=_known(declared.location) or file)


def _required(reader: Reader, tag: str, text: str) -> str:
    found = reader.tags.main.get(tag)
    if found is None:
        raise Unsupported(f"the spec has no {tag.title()} tag")
    if not _known(found.text) or " " in found.text:
        reason = reader.macros.unknowns.why(found.text)
        problem = f"depends on {reason}" if reason else "is not one word"
        raise refusal(found.line, text.split("\n")[found.line - 1], f"{tag.title()} {problem}")
    return found.text


def _check_order(steps: tuple[Step, ...]) -> None:
    """The archives, the stack and the tree up to the last patch must be known."""
    filled = next((i for i, step in enumerate(steps) if isinstance(step, Unpack | CopyIn)), None)
    patches = [(index, step) for index, step in enumerate(steps) if isinstance(step, ApplyPatch)]
    last = max(patches[-1][0] if patches else 0, len(steps) if filled is None else filled)
    directories = {patch.directory: index for index, patch in patches}
    for index, step in enumerate(steps[:last]):
        if isinstance(step, Opaque):
            stage = "the last patch" if patches else "the sources are unpacked"
            raise refusal(step.line, step.text, f"code before {stage} cannot be replayed, as {step.reason}")
        if (
            isinstance(step, Taint)
            and not step.names
            and any(directories.get(p, -1) > index for p in step.paths)
        ):
            raise refusal(step.line, step.text, "any file may be changed before the last patch")
    if filled is None:
        raise Unsupported("the spec's %prep unpacks no source")


def _unread_notes(
    reader: Reader, directory: Path | None, names: Collection[str], text: str
) -> tuple[str, ...]:
    """A line among the tags that is not understood may declare patches. Files lying about would show it."""
    if not reader.unread:
        return ()
    first = reader.unread[0]
    for path in sorted(directory.glob("*")) if directory else ():
        if path.name.endswith(_PATCH_SUFFIXES) and path.name not in names and path.name not in text:
            raise refusal(
                first.line, first.text, f"this line may declare {shown(path.name)}, which no tag does"
            )
    return (f"Line {first.line} is taken to declare no source or patch: {first.text}",)


def _unapplied_notes(patches: tuple[Declared, ...], steps: tuple[Step, ...]) -> tuple[str, ...]:
    applied = {step.file for step in steps if isinstance(step, ApplyPatch)}
    unapplied = [patch.file for patch in patches if patch.file not in applied]
    for step in steps if unapplied else ():
        if isinstance(step, Opaque) and ("macro" in step.reason or "patch" in step.text.lower()):
            raise refusal(step.line, step.text, f"code that is not modelled may apply {shown(unapplied[0])}")
    return tuple(f"{file} is declared but not applied in %prep" for file in unapplied)
