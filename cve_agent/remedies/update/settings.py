"""The `remedy` section: whether `run` and `sweep` may settle a package's tickets by an update."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, model_validator

from cve_agent.base.schema import Section
from cve_agent.result import UpdatePolicy


def _keyword(typed: object) -> object:
    return "-".join(typed.lower().replace("_", " ").split()) if isinstance(typed, str) else typed


Remedy = Annotated[Literal["backport", UpdatePolicy], BeforeValidator(_keyword)]


class RemedySettings(Section):
    """A word in the section's place stands for its `default`."""

    default: Remedy | None = None
    """`backport`, `backport-else-update` or `update-first`. Unset, it is `backport`."""
    packages: dict[str, Remedy] = {}
    """By the source package's name."""

    @model_validator(mode="before")
    @classmethod
    def _one_word(cls, typed: object) -> object:
        return {"default": typed} if isinstance(typed, str) else typed

    def under(self, stream: "RemedySettings") -> "RemedySettings":
        return RemedySettings(
            default=stream.default or self.default, packages=self.packages | stream.packages
        )

    def policy(self, package: str) -> UpdatePolicy | None:
        """None if the package is never updated."""
        named = (remedy for name, remedy in self.packages.items() if name.casefold() == package.casefold())
        remedy = self.packages.get(package) or next(named, self.default)
        return None if remedy == "backport" else remedy
