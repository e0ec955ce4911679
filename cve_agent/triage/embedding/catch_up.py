"""Embeds the entries that have no vectors yet. It can stop at any point and go on later."""

import time
import uuid
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from cve_agent.base.errors import CollectionError
from cve_agent.base.identifiers import cve_ids
from cve_agent.triage import tables
from cve_agent.triage.embedding.index import VectorIndex, VectorSpace, embedding_lock, quantised
from cve_agent.triage.embedding.interface import Embedder
from cve_agent.triage.progress import Progress, unwatched
from cve_agent.triage.store import Store

_entries = tables.entries.c
_PENDING = _entries.embedded == sa.false()
_BATCH = 128
_SAVE_EVERY_SECONDS = 300


def catch_up(
    store: Store,
    embedder: Embedder,
    *,
    withheld: frozenset[str] = frozenset(),
    progress: Progress = unwatched,
) -> int:
    """The number of entries embedded, newest first. One that names a `withheld` id is left out."""
    with embedding_lock(store):
        space = _space(store, embedder)
        index, saved, done = VectorIndex(store, space), time.monotonic(), 0
        with store.database.read() as connection:
            ids = connection.scalars(
                sa.select(_entries.id).where(_PENDING).order_by(_entries.id.desc())
            ).all()
        for start in range(0, len(ids), _BATCH):
            batch = sa.select(_entries.id, _entries.cve, _entries.text).where(
                _entries.id.in_(ids[start : start + _BATCH])
            )
            with store.database.read() as connection:
                rows = connection.execute(batch).all()
            if rows := [row for row in rows if withheld.isdisjoint([row.cve, *cve_ids(row.text)])]:
                done += _embed(store, embedder, space, rows)
            progress(f"{done:,} of {len(ids):,} embedded", done / len(ids))
            if time.monotonic() - saved > _SAVE_EVERY_SECONDS:
                index.update()
                saved = time.monotonic()
        index.update()
    return done


def _space(store: Store, embedder: Embedder) -> VectorSpace:
    # Asked before anything is deleted: a new model that does not work must not cost the old vectors.
    dimensions = len(embedder.query("probe"))
    space = store.state("vectors", VectorSpace)
    if space and (space.identity, space.dimensions) == (embedder.identity, dimensions):
        return space
    space = VectorSpace(identity=embedder.identity, dimensions=dimensions, generation=uuid.uuid4().hex)
    with store.writing() as writer:
        writer.connection.execute(tables.chunks.delete())
        writer.connection.execute(tables.entries.update().where(_entries.embedded).values(embedded=False))
        writer.set_state("vectors", space)
    return space


def _embed(store: Store, embedder: Embedder, space: VectorSpace, rows: Sequence[Any]) -> int:
    vectors = dict(zip((row.id for row in rows), embedder.documents([row.text for row in rows]), strict=True))
    with store.writing() as writer:
        widths = {chunks.shape[1] for chunks in vectors.values()}
        if store.state("vectors", VectorSpace) != space or widths != {space.dimensions}:
            raise CollectionError("the embedding model changed during this run; run it again")
        # Another process may have changed or embedded an entry meanwhile.
        pending = sa.select(_entries.id, _entries.text).where(_entries.id.in_(vectors), ~_entries.embedded)
        texts = {row.id: row.text for row in writer.connection.execute(pending)}
        ids = [row.id for row in rows if texts.get(row.id) == row.text]
        if ids:
            chunks = [
                {"entry_id": key, "vector": row.tobytes()} for key in ids for row in quantised(vectors[key])
            ]
            writer.connection.execute(tables.chunks.insert(), chunks)
            writer.connection.execute(
                tables.entries.update().where(_entries.id.in_(ids)).values(embedded=True)
            )
    return len(ids)
