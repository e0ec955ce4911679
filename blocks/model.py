from pydantic import Field, SecretStr

from blocks.base import ServiceBlock, reveal
from cve_agent.services.model.client import ModelClient, connect
from cve_agent.services.model.settings import ModelSettings


class ModelBlock(ServiceBlock):
    """The model that judges what code cannot. Without one, those tickets go to a person."""

    _block_type_name = "CVE Agent Model"

    google_api_key: SecretStr | None = None
    google_cloud_project: str | None = Field(default=None, description="Selects Vertex AI.")
    google_cloud_location: str | None = None
    openai_api_key: SecretStr | None = None
    model: ModelSettings | None = None

    def client(self) -> ModelClient | None:
        if self.model is None:
            return None
        return connect(
            self.model,
            api_key=reveal(self.google_api_key if self.model.provider == "gemini" else self.openai_api_key),
            google_project=self.google_cloud_project or None,
            google_location=self.google_cloud_location or None,
        )
