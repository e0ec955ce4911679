"""The `triage` section: the knowledge base."""

from pathlib import Path
from typing import Annotated, Literal, Self

from platformdirs import user_data_path
from pydantic import Field, StringConstraints, model_validator

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section
from cve_agent.base.scratch import APPLICATION

Feed = Literal["kev", "epss", "nvd"]
SearchMode = Literal["hybrid", "keyword", "semantic"]
# The quick ones first, so that they are in place while NVD is still being read.
FEEDS: tuple[Feed, ...] = ("kev", "epss", "nvd")
DATABASE_FILE = "knowledge.sqlite"
DEFAULT_FINDINGS = 20
MAX_RESULTS = 500
_CveId = Annotated[
    str, StringConstraints(strip_whitespace=True, to_upper=True, pattern=r"(?i)^CVE-[0-9]{4}-[0-9]{4,19}$")
]


class EmbeddingSettings(Section):
    provider: Literal["onnx", "openai", "none"] = "onnx"
    """`onnx` runs on this machine, `openai` is a server such as Ollama, and `none` is keywords only."""
    name: str | None = None
    """A Hugging Face repository or a folder (default Xenova/all-MiniLM-L6-v2), or the server's name for
    the model (default nomic-embed-text)."""
    base_url: ServiceUrl = "http://localhost:11434/v1"
    """For `openai`."""
    window: int | None = Field(default=None, ge=100)
    """Tokens that the model reads at once. Default: 256 for `onnx`, 512 for `openai`."""
    threads: int = Field(default=0, ge=0)
    """For `onnx`; 0 uses every core."""

    @model_validator(mode="after")
    def _address_is_used(self) -> Self:
        if self.provider == "onnx" and self.base_url != type(self).model_fields["base_url"].default:
            raise ValueError("base_url needs `provider: openai`")
        return self


class TriageSettings(Section):
    data_dir: Path | None = None
    """The folder of the knowledge base. Default: the user's data folder. `--data-dir` overrides it."""
    embedding: EmbeddingSettings = Field(default_factory=EmbeddingSettings.model_construct)
    """The model behind semantic search. Changing it re-embeds at the next `ingest` or `sync`."""
    embargoed: list[_CveId] = []
    """CVE ids that stay on this machine. A ticket that names one is embargoed."""

    def folder(self, data_dir: Path | None = None) -> Path:
        return (data_dir or self.data_dir or user_data_path(APPLICATION)).expanduser()
