"""The macros that each distribution's build system provides."""

from collections.abc import Callable
from dataclasses import dataclass

from cve_agent.package.spec.builtin import BUILTIN
from cve_agent.package.spec.forge import FORGE
from cve_agent.package.spec.macros import Macro, Macros
from cve_agent.package.spec.options import Options, number
from cve_agent.package.spec.settings import BuildSettings, ProfileName

BUILD_DIRECTORY = "/builddir/build/BUILD"
SOURCE_DIRECTORY = "/builddir/build/SOURCES"
BUILD_ROOT = "/builddir/build/BUILDROOT"


@dataclass(frozen=True)
class _Profile:
    macros: dict[str, str]
    architectures: tuple[str, ...]
    release_macro: str
    rpmautospec: bool = False


_FOUR = ("x86_64", "aarch64", "ppc64le", "s390x")
_PROFILES: dict[ProfileName, _Profile] = {
    "hummingbird": _Profile(
        {"dist": ".hum1", "hummingbird": "1", "fedora": "44", "fc44": "1"},
        ("x86_64", "aarch64", "s390x"),
        "hummingbird",
    ),
    "fedora": _Profile(
        {"dist": "%{?distprefix}.fc44", "fedora": "44", "fc44": "1"}, _FOUR, "fedora", rpmautospec=True
    ),
    "centos-stream": _Profile(
        {"dist": "%{?distprefix}.el10", "rhel": "10", "centos": "10", "el10": "1"},
        _FOUR,
        "centos",
        rpmautospec=True,
    ),
    "azure-linux": _Profile({"dist": ".azl3", "azl": "3", "azl3": "1"}, ("x86_64", "aarch64"), "azl"),
}

_X86 = "i386 i486 i586 i686 pentium3 pentium4 athlon geode"
_WIDE = "x86_64 aarch64 ppc64le s390x riscv64"
_TOOLS = "awk cat chmod cp git grep gzip bzip2 xz install ln make mkdir mv patch perl rm sed tar unzip"
_COMMON = {
    "nil": "",
    "_topdir": BUILD_DIRECTORY.rpartition("/")[0],
    "_builddir": BUILD_DIRECTORY,
    "builddir": BUILD_DIRECTORY,
    "_sourcedir": SOURCE_DIRECTORY,
    "_specdir": SOURCE_DIRECTORY,
    "buildroot": BUILD_ROOT,
    "_prefix": "/usr",
    "_usr": "/usr",
    "_exec_prefix": "%{_prefix}",
    "_bindir": "%{_exec_prefix}/bin",
    "_libdir": "%{_exec_prefix}/%{_lib}",
    "_libexecdir": "%{_exec_prefix}/libexec",
    "_datadir": "%{_prefix}/share",
    "_includedir": "%{_prefix}/include",
    "_mandir": "%{_datadir}/man",
    "_infodir": "%{_datadir}/info",
    "_docdir": "%{_datadir}/doc",
    "_licensedir": "%{_datadir}/licenses",
    "_sysconfdir": "/etc",
    "_localstatedir": "/var",
    "_var": "/var",
    "_sharedstatedir": "/var/lib",
    "_rundir": "/run",
    "_rpmconfigdir": "/usr/lib/rpm",
    "_os": "linux",
    "_target_os": "linux",
    # Left empty so that a dependency has the same name on every architecture.
    "_isa": "",
    "_default_patch_fuzz": "0",
    "_default_patch_flags": "--no-backup-if-mismatch -f",
    "__scm": "patch",
    "_fixperms": "chmod -Rf a+rX,u+w,g-w,o-w",
    "__rpmuncompress": "%{_rpmconfigdir}/rpmuncompress",
    "gnome_tarball_version": "%{version_no_tilde .}",
    "__mkdir_p": "mkdir -p",
    "__ln_s": "ln -s",
    "__python3": "/usr/bin/python3",
    "python3": "%{__python3}",
    "python3_pkgversion": "3",
    **{f"__{tool}": f"/usr/bin/{tool}" for tool in _TOOLS.split()},
    "ix86": _X86,
    "x86_64": "x86_64 x86_64_v2 x86_64_v3 x86_64_v4 amd64 em64t",
    "arm": "%{arm32}",
    "arm32": "armv5tel armv6l armv6hl armv7l armv7hl armv7hnl armv8l armv8hl",
    "arm64": "aarch64",
    "power64": "ppc64 ppc64p7 ppc64le",
    "mips": "%{mips32} %{mips64}",
    "mips32": "mips mipsel mipsr6 mipsr6el",
    "mips64": "mips64 mips64el mips64r6 mips64r6el",
    "sparc": "sparc sparcv8 sparcv9 sparcv9v sparc64 sparc64v",
    "alpha": "alpha alphaev56 alphaev6 alphaev67",
    "riscv": "riscv32 riscv64 riscv128",
    "riscv64": "riscv64",
    "loongarch64": "loongarch64",
    "java_arches": _WIDE,
    "nodejs_arches": f"{_WIDE} {_X86}",
    "mono_arches": f"x86_64 aarch64 ppc64le s390x {_X86}",
    "golang_arches_future": _WIDE,
    "golang_arches": f"{_WIDE} {_X86}",
    "go_arches": "%{golang_arches}",
    "rust_arches": f"{_WIDE} {_X86}",
}

# Macros of %prep, as the shell that stands for their effect. `__changes` taints its operands, and
# `__changes_xml` the XML files below the working directory.
_POM_EDITS = (
    "add_dep add_dep_mgmt add_parent add_plugin change_dep disable_module remove_dep remove_parent "
    "remove_plugin set_parent xpath_disable xpath_inject xpath_remove xpath_replace xpath_set"
)
_MAVEN_SETTINGS = "alias compat_version config file package"
_PREP = {
    "gpgverify": Macro("gpgv"),
    "openpgpverify": Macro("gpgv"),
    "py3_shebang_fix": Macro("__changes"),
    "pyproject_patch_dependency": Macro("__changes pyproject.toml setup.py setup.cfg; :"),
    "cargo_prep": Macro(
        "%{-V:tar -xf %{S:%{-V*}}}\n__changes .cargo Cargo.toml Cargo.lock Cargo.toml.orig target/rpm",
        "V:v:N",
    ),
    **{f"pom_{name}": Macro("__changes_xml") for name in _POM_EDITS.split()},
    **{f"mvn_{name}": Macro("__changes .xmvn; :") for name in _MAVEN_SETTINGS.split()},
}


def _first_defined(macros: Macros, *names: str) -> str:
    return macros.expand(f"%{{{next((name for name in names if macros.find(name)), names[-1])}}}")


def _operands(options: Options, *defaults: str) -> list[str]:
    return [*options.operands, *defaults[len(options.operands) :]][: len(defaults)]


def _pypi_source(macros: Macros, options: Options) -> str:
    name, version, extension = _operands(
        options,
        _first_defined(macros, "srcname", "pypi_name", "name"),
        macros.expand("%{version}").replace("~", ""),
        "tar.gz",
    )
    return f"{name}-{version}.{extension}"


def _crates_source(macros: Macros, options: Options) -> str:
    name, version = _operands(
        options, _first_defined(macros, "crate", "name"), _first_defined(macros, "crate_version", "version")
    )
    return f"{name}-{version.replace('~', '-')}.crate"


def _version_no_tilde(macros: Macros, options: Options) -> str:
    separator, version = _operands(options, "-", macros.expand("%{version}"))
    macros.spend(0, len(version) * len(separator))
    return version.replace("~", separator)


def _autorelease(macros: Macros, options: Options) -> str:
    """Where rpmautospec does not run, the count of commits stays at its start."""
    parts = ["0"] * options.has("p") + [str(number(options.last("b") or "1", "%autorelease -b"))]
    parts += [options.last(letter) or "" for letter in "es" if options.has(letter)]
    return ".".join(parts) + ("" if options.has("n") else macros.value("dist"))


def _all_of(stem: str) -> Macro:
    return Macro(native=lambda macros, _: " ".join(macros.value(stem + n) for n in macros.numbered(stem)))


def _r_version(macros: Macros, options: Options) -> str:
    upstream = "".join(options.operands[:1])
    macros.define("__R_upstream_version", upstream)
    return upstream.replace("-", ".")


def _r_source(macros: Macros, _: Options) -> str:
    name = macros.expand("%{name}").removeprefix("R-")
    return f"{name}_{_first_defined(macros, '__R_upstream_version', 'version')}.tar.gz"


def _unknown(reason: str, options: str | None = None) -> Macro:
    return Macro(options=options, native=lambda macros, _: macros.unknowns.add(reason))


def _computed(function: Callable[[Macros, Options], str]) -> Macro:
    return Macro(options="-", native=function)


COUNTED_RELEASE = "the commits that rpmautospec counts"
_FIXED = {
    **BUILTIN,
    **FORGE,
    **_PREP,
    **{name: Macro(body) for name, body in _COMMON.items()},
    "sources": _all_of("SOURCE"),
    "patches": _all_of("PATCH"),
    "R_rpm_version": _computed(_r_version),
    "cran_source": _computed(_r_source),
    "bioc_source": _computed(_r_source),
    "pypi_source": _computed(_pypi_source),
    "crates_source": _computed(_crates_source),
    "version_no_tilde": _computed(_version_no_tilde),
    "autorelease": Macro(options="e:s:pb:n", native=_autorelease),
}


def architectures(settings: BuildSettings) -> tuple[str, ...]:
    return tuple(dict.fromkeys(settings.architectures)) or _PROFILES[settings.profile].architectures


def runs_rpmautospec(settings: BuildSettings) -> bool:
    return _PROFILES[settings.profile].rpmautospec if settings.rpmautospec is None else settings.rpmautospec


def architecture_macros(architecture: str) -> dict[str, str]:
    narrow = architecture in _X86.split() or architecture.startswith("armv")
    return {
        "_target_cpu": architecture,
        "_arch": "i386" if architecture in _X86.split() else "arm" if narrow else architecture,
        "_lib": "lib" if narrow else "lib64",
        "__isa_bits": "32" if narrow else "64",
    }


def provided_macros(settings: BuildSettings, architecture: str) -> dict[str, Macro]:
    profile = _PROFILES[settings.profile]
    provided = dict(_FIXED)
    if runs_rpmautospec(settings):
        provided["autorelease"] = _unknown(COUNTED_RELEASE, "-")
    plain = architecture_macros(architecture) | profile.macros
    if settings.profile == "azure-linux":
        plain["_lib"] = "/usr/lib"
        plain["_libdir"] = "/usr/lib"
    provided |= {name: Macro(body) for name, body in (plain | settings.macros).items()}
    return {name: macro for name, macro in provided.items() if name not in settings.undefine}


def stream_of(settings: BuildSettings) -> str:
    """The release stream, as tickets name it, that a tree built with these settings serves."""
    profile = _PROFILES[settings.profile]
    release = (profile.macros | settings.macros)[profile.release_macro]
    return f"{settings.profile}-{release}"
