"""The `model` section."""

from typing import Literal, Self

from pydantic import Field, model_validator

from cve_agent.base.identifiers import ServiceUrl
from cve_agent.base.schema import Section


class ModelSettings(Section):
    provider: Literal["gemini", "openai"]
    """`openai` means any compatible server, such as Ollama or llama.cpp."""
    name: str = Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:/@+-]*$")
    """The model's name at that provider."""
    base_url: ServiceUrl | None = None
    """Required for `openai`, and usually ends in /v1. For `gemini`, a proxy in place of Google's address."""
    input_price: float = Field(default=0, ge=0, allow_inf_nan=False)
    """US dollars per million input tokens."""
    output_price: float = Field(default=0, ge=0, allow_inf_nan=False)
    """US dollars per million output tokens, thinking included."""
    timeout: float = Field(default=180, gt=0, allow_inf_nan=False)
    """Seconds for one request, to the last byte of its reply."""
    max_output_tokens: int = Field(default=8192, ge=1)
    """Per call, thinking included."""
    temperature: float | None = Field(default=None, ge=0, le=2)
    """For `openai`; unset leaves the model's own, which reasoning models need."""
    thinking_level: Literal["minimal", "low", "medium", "high"] | None = None
    """For `gemini`; unset leaves the model's own default. Not every model takes every level."""

    @model_validator(mode="after")
    def _has_address(self) -> Self:
        if self.provider == "openai" and self.base_url is None:
            raise ValueError("provider openai needs a base_url, such as http://localhost:11434/v1")
        if self.provider == "gemini" and self.temperature is not None:
            raise ValueError("current Gemini models take no temperature; use thinking_level")
        return self
