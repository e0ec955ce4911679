"""Compares vector indexes: `python -m benchmarks.triage_index [VECTORS]`. USearch is tried if installed.

A command answers one query and exits, so opening the file counts as much as searching it.
"""

import sys
import tempfile
import time
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

import faiss
import numpy as np

from benchmarks.triage_records import WordVectors, queries, records
from cve_agent.triage.embedding.index import quantised

NEIGHBOURS = 20
Search = Callable[[np.ndarray], np.ndarray]


def exact(vectors: np.ndarray, path: Path) -> Callable[[], Search]:
    vectors.tofile(path)

    def open_index() -> Search:
        stored = np.memmap(path, np.float32, "r", shape=vectors.shape)
        return lambda query: np.argpartition(stored @ query, -NEIGHBOURS)[-NEIGHBOURS:]

    return open_index


def usearch(vectors: np.ndarray, path: Path) -> Callable[[], Search]:
    # Imported last: FAISS and ONNX Runtime crash if they are loaded after it.
    from usearch.index import Index

    options = {"ndim": vectors.shape[1], "metric": "cos", "dtype": "i8", "enable_key_lookups": False}
    index = Index(**options)
    index.add(np.arange(len(vectors)), quantised(vectors), threads=1)
    index.save(path)

    def open_index() -> Search:
        view = Index(**options, expansion_search=128, path=path, view=True)
        return lambda query: view.search(quantised(query), NEIGHBOURS, threads=1).keys

    return open_index


def faiss_hnsw(vectors: np.ndarray, path: Path) -> Callable[[], Search]:
    faiss.omp_set_num_threads(1)
    index = faiss.index_factory(vectors.shape[1], "HNSW16,SQfp16", faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction, index.hnsw.efSearch = 128, 128
    index.add(vectors)
    faiss.write_index(index, str(path))

    def open_index() -> Search:
        view = faiss.read_index(str(path), faiss.IO_FLAG_MMAP_IFC)
        return lambda query: view.search(query[None], NEIGHBOURS)[1][0]

    return open_index


def main() -> None:
    count, embedder = int(sys.argv[1]) if len(sys.argv) > 1 else 30_000, WordVectors()
    vectors = np.stack([embedder.query(item["cve"]["descriptions"][1]["value"]) for item in records(count)])
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    asked = [embedder.query(text) for text in queries(200)]
    truth: list[set[int]] = []
    for build in (exact, faiss_hnsw, *([usearch] if find_spec("usearch") else [])):
        with tempfile.TemporaryDirectory() as folder:
            path, clock = Path(folder, "index"), [time.process_time()]
            open_index = build(vectors, path)
            clock.append(time.process_time())
            search = open_index()
            clock.append(time.process_time())
            found = [set(search(query).tolist()) for query in asked]
            building, opening, searching = np.diff([*clock, time.process_time()])
            truth = truth or found
            recall = np.mean([len(ours & best) / NEIGHBOURS for ours, best in zip(found, truth, strict=True)])
            print(
                f"{build.__name__}: build {building:.1f} s, {path.stat().st_size / 1e6:.0f} MB, open"
                f" {opening * 1000:.1f} ms, query {searching * 1000 / len(asked):.2f} ms, recall {recall:.1%}"
            )


if __name__ == "__main__":
    main()
