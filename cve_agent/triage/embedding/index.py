"""The nearest-neighbour index: a FAISS file, which is only a cache of the vectors in the database."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import faiss
import numpy as np
import sqlalchemy as sa
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from cve_agent.base.errors import CollectionError
from cve_agent.base.schema import Record
from cve_agent.triage import tables
from cve_agent.triage.store import Store

_chunks = tables.chunks.c
_ADD_BATCH = 10_000
# A graph over half-precision vectors, which needs no training.
_LAYOUT = "HNSW16,SQfp16"
_BREADTH = 128
# The keys of replaced chunks stay in the file until they are this share of it.
_MAX_DEAD_SHARE = 0.25


class VectorSpace(Record):
    """Which model made the stored vectors."""

    identity: str
    dimensions: int
    generation: str
    """New at each change of model. It names the index file, so an old file is never searched."""


def quantised(vectors: NDArray[np.float32]) -> NDArray[np.int8]:
    """A byte per dimension. Scale is lost, which cosine similarity ignores."""
    peak = np.maximum(np.abs(vectors).max(axis=-1, keepdims=True), 1e-12)
    return np.asarray(np.rint(vectors / peak * 127), dtype=np.int8)


def embedding_lock(store: Store) -> FileLock:
    return FileLock(store.folder / "vectors.lock")


class VectorIndex:
    def __init__(self, store: Store, space: VectorSpace) -> None:
        self._store = store
        self.space = space
        self._view: faiss.Index | None = None

    def nearest(self, query: NDArray[np.float32], count: int) -> list[int]:
        """Entry ids, nearest first."""
        if self._view is None:
            self._view = self._open()
        # Several keys may be chunks of one entry, or dead.
        keys = self._view.search(query[None], 3 * count)[1][0].tolist()
        with self._store.database.read() as connection:
            rows = connection.execute(sa.select(_chunks.id, _chunks.entry_id).where(_chunks.id.in_(keys)))
            owners = {row.id: row.entry_id for row in rows}
        return list(dict.fromkeys(owners[key] for key in keys if key in owners))[:count]

    def similarities(self, query: NDArray[np.float32], entry_ids: Collection[int]) -> dict[int, float]:
        """The cosine of each entry's closest chunk. An entry that is not embedded yet is left out."""
        found: dict[int, float] = {}
        select = sa.select(_chunks.entry_id, _chunks.vector).where(_chunks.entry_id.in_(list(entry_ids)))
        with self._store.database.read() as connection:
            for entry_id, stored in connection.execute(select):
                vector = np.frombuffer(stored, np.int8).astype(np.float32)
                cosine = float(vector @ query / (np.linalg.norm(vector) * np.linalg.norm(query) or 1))
                found[entry_id] = max(cosine, found.get(entry_id, -1))
        return found

    def update(self) -> None:
        """Add the chunks that the file lacks. The caller holds `embedding_lock`."""
        last, path = self._newest_file()
        with self._store.database.read() as connection:
            if (connection.scalar(sa.select(sa.func.max(_chunks.id))) or 0) <= last:
                return
            live = connection.scalar(sa.select(sa.func.count()).where(_chunks.id <= last)) or 0
            index = self._index(path, view=False)
            if live < index.ntotal * (1 - _MAX_DEAD_SHARE):
                index, last = self._index(None, view=False), 0
            select = sa.select(_chunks.id, _chunks.vector).order_by(_chunks.id).limit(_ADD_BATCH)
            while rows := connection.execute(select.where(_chunks.id > last)).all():
                vectors = np.frombuffer(b"".join(row.vector for row in rows), np.int8).reshape(len(rows), -1)
                units = vectors.astype(np.float32)
                faiss.normalize_L2(units)
                index.add_with_ids(units, np.array([row.id for row in rows]))
                last = rows[-1].id
        if self._store.state("vectors", VectorSpace) == self.space:
            self._save(index, last)

    def _open(self) -> faiss.Index:
        # Whoever holds the lock is embedding, and saves the file as it goes.
        with suppress(Timeout), embedding_lock(self._store).acquire(blocking=False):
            self.update()
        return self._index(self._newest_file()[1], view=True)

    def _index(self, path: Path | None, *, view: bool) -> faiss.Index:
        if path is not None:
            try:
                return faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC if view else 0)
            except RuntimeError:
                raise CollectionError(f"{path} cannot be read; delete it, and it is rebuilt") from None
        graph = faiss.index_factory(self.space.dimensions, _LAYOUT, faiss.METRIC_INNER_PRODUCT)
        assert isinstance(graph, faiss.IndexHNSW)
        graph.hnsw.efConstruction = graph.hnsw.efSearch = _BREADTH
        return faiss.IndexIDMap(graph)

    def _newest_file(self) -> tuple[int, Path | None]:
        """The name holds the last chunk's id and the file's size, so a file cut short is passed over."""
        for path in sorted(self._store.folder.glob(f"vectors-{self.space.generation}-*.faiss"), reverse=True):
            *_, last, size = path.stem.split("-")
            with suppress(FileNotFoundError):
                if str(path.stat().st_size) == size:
                    return int(last), path
        return 0, None

    def _save(self, index: faiss.Index, last: int) -> None:
        partial = self._store.folder / "vectors.partial"
        try:
            faiss.write_index(index, str(partial))
        except RuntimeError:
            raise CollectionError(f"the vector index cannot be written in {self._store.folder}") from None
        name = f"vectors-{self.space.generation}-{last:012}-{partial.stat().st_size}.faiss"
        saved = partial.replace(partial.with_name(name))
        for path in set(saved.parent.glob("vectors-*.faiss")) - {saved}:
            path.unlink()
