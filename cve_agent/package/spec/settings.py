"""The `build` section: which distribution a spec is evaluated for, and how it wants a change written."""

import re
from typing import Annotated, Literal

from pydantic import Field, StringConstraints, field_validator

from cve_agent.base.schema import Section

ProfileName = Literal["hummingbird", "fedora", "centos-stream", "azure-linux"]
ReleaseBump = Literal["micro", "whole"]
PatchNames = Literal["numbered", "neighbours", "cve"]
_IDENTITY = re.compile(r"([^<>]{1,200})<([^<>\s]{1,254})>")
_MacroName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Architecture = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]+$")]


def identity(text: str) -> str | None:
    """The text as `Name <mail>`, or None if it is not that."""
    found = _IDENTITY.fullmatch(text.strip())
    name = " ".join(found[1].split()) if found else ""
    return f"{name} <{found[2]}>" if found and name and (name + found[2]).isprintable() else None


class BuildSettings(Section):
    profile: ProfileName = "hummingbird"
    """The distribution whose macros and architectures apply."""
    macros: dict[_MacroName, str] = {}
    """Macros to add to the profile's or to replace them, named without the `%`."""
    undefine: tuple[_MacroName, ...] = ()
    """Macros that the build system does not define."""
    architectures: tuple[_Architecture, ...] = Field(default=(), max_length=16)
    """Replaces the profile's architectures."""
    rpmautospec: bool | None = None
    """Whether a commit itself raises %autorelease. Default: as the profile says."""
    release_bump: ReleaseBump | None = None
    """`micro` makes Release 4 into 4.1, and `whole` into 5. Default: as the profile says."""
    first_release: Annotated[str, StringConstraints(pattern=r"^[0-9]{1,5}(\.[0-9]{1,5}){0,3}$")] | None = None
    """The Release after a version update. Default: as the profile says."""
    changelog: bool | None = None
    """Whether a change adds an entry to %changelog. Default: as the profile says."""
    patch_names: PatchNames | None = None
    """`numbered`, `cve` for CVE-ID.patch, or like their `neighbours`. Default: as the profile says."""
    patch_comments: bool | None = None
    """Whether a comment above a new Patch tag links upstream's commit. Default: as the profile says."""
    commit_style: ProfileName | None = None
    """The distribution whose commit messages are copied. Default: the profile."""
    packager: str | None = None
    """Who signs a change, as `Name <mail>`. Default: RPM_PACKAGER, git's user, or the product."""

    @field_validator("packager")
    @classmethod
    def _name_and_mail(cls, value: str | None) -> str | None:
        if value is not None and not (value := identity(value)):
            raise ValueError("must be written as Name <mail>")
        return value
