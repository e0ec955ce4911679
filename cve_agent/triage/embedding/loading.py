"""Chooses the embedding model, and imports its libraries only then."""

from cve_agent.base.extras import needs_extra
from cve_agent.triage.embedding.interface import Embedder
from cve_agent.triage.settings import EmbeddingSettings


def load_embedder(settings: EmbeddingSettings, *, download: bool) -> Embedder:
    with needs_extra("semantic search"):
        import faiss  # noqa: F401

        if settings.provider == "openai":
            from cve_agent.triage.embedding.server import ServerEmbedder

            return ServerEmbedder(settings)
        from cve_agent.triage.embedding.local import LocalEmbedder

        return LocalEmbedder(settings, download=download)
