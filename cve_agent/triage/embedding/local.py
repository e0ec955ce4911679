"""A sentence-embedding model in ONNX form, run in this process."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from cve_agent.base.errors import CollectionError
from cve_agent.triage.embedding.interface import CHUNK_TOKENS, chunk_spans, prefixes
from cve_agent.triage.settings import EmbeddingSettings

_DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
_DEFAULT_WINDOW = 256


class LocalEmbedder:
    remote = False

    def __init__(self, settings: EmbeddingSettings, *, download: bool) -> None:
        name = settings.name or _DEFAULT_MODEL
        weights, vocabulary = (_file(name, part, download) for part in ("onnx/model.onnx", "tokenizer.json"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = settings.threads
        try:
            self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
            tokenizer = Tokenizer.from_file(vocabulary)
            tokenizer.padding = tokenizer.truncation = None
            self._tokenizer = tokenizer.compile()
        except Exception as error:  # noqa: BLE001 - ONNX Runtime's errors have no narrower base class
            raise CollectionError(
                f"the embedding model {name} cannot be loaded: {str(error)[:200]}"
            ) from None
        self._inputs = [node.name for node in self._session.get_inputs()]
        marks = self._tokenizer.encode("").ids
        self._opening, self._closing = marks[: len(marks) // 2], marks[len(marks) // 2 :]
        self._prefixes = [self._tokens(prefix) for prefix in prefixes(name)]
        window = min(CHUNK_TOKENS, settings.window or _DEFAULT_WINDOW)
        self._size = window - len(marks) - max(map(len, self._prefixes))
        self.identity = f"onnx {_digest(weights)} {_digest(vocabulary)} {self._size}"

    def documents(self, texts: Sequence[str]) -> list[NDArray[np.float32]]:
        return [
            np.stack(
                [self._embed(self._prefixes[0] + ids[span]) for span in chunk_spans(len(ids), self._size)]
            )
            for ids in map(self._tokens, texts)
        ]

    def query(self, text: str) -> NDArray[np.float32]:
        return self._embed(self._prefixes[1] + self._tokens(text)[: self._size])

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False).ids

    def _embed(self, tokens: list[int]) -> NDArray[np.float32]:
        ids = np.array([self._opening + tokens + self._closing], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        states = self._session.run(None, {name: given[name] for name in self._inputs})[0][0]
        return np.asarray(np.atleast_2d(states).mean(axis=0), dtype=np.float32)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _file(model: str, part: str, download: bool) -> Path:
    folder = Path(model).expanduser()
    if folder.is_dir():
        return folder / part
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        # The cached copy is never refreshed: a new upload would silently start a re-embedding.
        if isinstance(cached := try_to_load_from_cache(model, part), str):
            return Path(cached)
        if download:
            return Path(hf_hub_download(model, part))
    except HFValidationError:
        raise CollectionError(f"the embedding model {model} is neither a folder nor a repository") from None
    except OSError as error:
        raise CollectionError(
            f"the embedding model {model} could not be downloaded ({type(error).__name__}); without"
            " access to Hugging Face, set triage.embedding.name to a folder that holds it"
        ) from None
    raise CollectionError(
        f"the embedding model {model} is not on this machine; `sync` or `ingest` downloads it"
    )
