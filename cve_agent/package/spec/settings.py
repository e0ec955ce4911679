"""The `build` section: which distribution a spec is evaluated for."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from cve_agent.base.schema import Section

ProfileName = Literal["hummingbird", "fedora", "centos-stream", "azure-linux"]
_MacroName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_Architecture = Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]+$")]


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
    streams: tuple[Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)], ...] = ()
    """The release streams that the tree serves. Default: the profile's, such as hummingbird-1."""
