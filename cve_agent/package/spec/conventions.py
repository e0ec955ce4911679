"""How each distribution wants a change written."""

from dataclasses import dataclass, fields, replace

from cve_agent.package.spec.settings import BuildSettings, PatchNames, ProfileName, ReleaseBump


@dataclass(frozen=True)
class Conventions:
    """Each field is also a setting of the same name."""

    release_bump: ReleaseBump
    first_release: str
    changelog: bool
    patch_names: PatchNames
    patch_comments: bool
    commit_style: ProfileName


_CONVENTIONS: dict[ProfileName, Conventions] = {
    "hummingbird": Conventions("micro", "0.1", False, "numbered", False, "hummingbird"),
    "fedora": Conventions("whole", "1", True, "neighbours", True, "fedora"),
    "centos-stream": Conventions("whole", "1", True, "neighbours", True, "centos-stream"),
    "azure-linux": Conventions("whole", "1", True, "cve", False, "azure-linux"),
}


def conventions_of(settings: BuildSettings) -> Conventions:
    given = {field.name: getattr(settings, field.name) for field in fields(Conventions)}
    return replace(_CONVENTIONS[settings.profile], **{k: v for k, v in given.items() if v is not None})
