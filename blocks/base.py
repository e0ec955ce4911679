"""What the service blocks share."""

from typing import Self

from prefect.blocks.core import Block
from pydantic import SecretStr

from cve_agent.base.credentials import Credentials
from cve_agent.settings import Settings


class ServiceBlock(Block):
    """Each field is named after the settings section or the credential that it holds."""

    @classmethod
    def from_files(cls, settings: Settings, credentials: Credentials) -> Self:
        known = {**dict(settings), **dict(credentials)}
        return cls(**{name: known[name] for name in cls.model_fields})

    def values(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in type(self).model_fields}


def reveal(secret: SecretStr | None) -> str | None:
    return (secret.get_secret_value().strip() or None) if secret else None
