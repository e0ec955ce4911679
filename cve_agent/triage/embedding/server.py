"""An embedding model behind an OpenAI-compatible server, such as nomic-embed-text in Ollama."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cve_agent.base.batches import batches
from cve_agent.base.errors import CollectionError
from cve_agent.base.http import Http
from cve_agent.services.feeds.advisory import reading
from cve_agent.triage.embedding.interface import CHUNK_TOKENS, chunk_spans, prefixes
from cve_agent.triage.settings import EmbeddingSettings

_DEFAULT_MODEL = "nomic-embed-text"
# The server's tokenizer is out of reach. Pieces of four letters overcount English, so a chunk fits.
_TOKEN = re.compile(r"\s*(?:[A-Za-z]{1,4}|\S)")
_CHUNKS_PER_CALL = 32


class ServerEmbedder:
    remote = True

    def __init__(self, settings: EmbeddingSettings) -> None:
        self._url = f"{settings.base_url}/embeddings"
        self._model = settings.name or _DEFAULT_MODEL
        self._prefixes = prefixes(self._model)
        self._size = min(CHUNK_TOKENS, settings.window or CHUNK_TOKENS)
        self._http = Http(timeout=180, fixed_deadline=True)
        self.identity = f"openai {self._model} {self._size}"

    def documents(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        chunked = [self._chunks(text) for text in texts]
        inputs = (self._prefixes[0] + chunk for chunks in chunked for chunk in chunks)
        vectors = np.concatenate([self._embed(batch) for batch in batches(inputs, _CHUNKS_PER_CALL)])
        return np.split(vectors, np.cumsum([len(chunks) for chunks in chunked[:-1]], dtype=int))

    def query(self, text: str) -> NDArray[np.float32]:
        return self._embed([self._prefixes[1] + self._chunks(text)[0]]).ravel()

    def _chunks(self, text: str) -> list[str]:
        tokens = _TOKEN.findall(" ".join(text.split()))
        return ["".join(tokens[span]).strip() or "." for span in chunk_spans(len(tokens), self._size)]

    def _embed(self, texts: list[str]) -> NDArray[np.float32]:
        document = self._http.request("POST", self._url, json={"model": self._model, "input": texts}).json()
        with reading("the embedding server's answer"):
            rows = sorted(document["data"], key=lambda row: row["index"])
            vectors = np.array([row["embedding"] for row in rows], dtype=np.float32)
        if (
            vectors.ndim != 2
            or len(vectors) != len(texts)
            or not vectors.size
            or not np.isfinite(vectors).all()
        ):
            raise CollectionError("the embedding server did not send one vector for each text")
        return vectors
