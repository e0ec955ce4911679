"""Everything that is read from the environment: secrets, and the addresses that go with them."""

from pydantic import AliasChoices, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class Credentials(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True, populate_by_name=True)

    jira_user: str | None = None
    jira_token: SecretStr | None = None
    github_token: SecretStr | None = None
    gitlab_token: SecretStr | None = None
    google_api_key: SecretStr | None = Field(
        default=None, validation_alias=AliasChoices("GOOGLE_API_KEY", "GEMINI_API_KEY")
    )
    google_cloud_project: str | None = None
    google_cloud_location: str | None = None
    openai_api_key: SecretStr | None = None
    workqueue_service_url: str | None = None
    workqueue_service_token: SecretStr | None = None
    nvd_api_key: SecretStr | None = None
    triage_database_url: SecretStr | None = None
    store_database_url: SecretStr | None = None


SECRET_VARIABLES = (
    "JIRA_TOKEN",
    "GITHUB_TOKEN",
    "GITLAB_TOKEN",
    "GOOGLE_API_KEY",
    "GEMINI_API_KEY",
    "OPENAI_API_KEY",
    "WORKQUEUE_SERVICE_TOKEN",
    "NVD_API_KEY",
    "TRIAGE_DATABASE_URL",
    "STORE_DATABASE_URL",
)
