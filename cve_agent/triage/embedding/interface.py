"""What an embedding model does, and how texts are cut to fit it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

CHUNK_TOKENS = 512
OVERLAP_TOKENS = 50


class Embedder(Protocol):
    identity: str
    """Differs whenever the vectors would, so that two models' vectors are never compared."""
    remote: bool
    """Whether the text is sent to a server."""

    def documents(self, texts: Sequence[str]) -> "list[NDArray[np.float32]]":
        """For each text, one row per chunk."""
        ...

    def query(self, text: str) -> "NDArray[np.float32]": ...


def chunk_spans(length: int, size: int) -> list[slice]:
    """Overlapping chunks of `length` tokens; always at least one."""
    starts = range(0, max(1, length - OVERLAP_TOKENS), size - OVERLAP_TOKENS)
    return [slice(start, min(start + size, length)) for start in starts]


def prefixes(model: str) -> tuple[str, str]:
    """What the model was trained to see before a document and before a query."""
    return ("search_document: ", "search_query: ") if "nomic-embed" in model.lower() else ("", "")
