"""Invented NVD records at any scale, and a stand-in embedding model that is quick enough for all of them."""

import json
import random
import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

import numpy as np

from benchmarks.triage_search import FLAWS
from cve_agent.triage.entry import WORD
from tests.support.feeds import nvd_item

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aiou"]
_FLAWS = list(FLAWS.values())
_IMPACTS = ["execute arbitrary code", "cause a denial of service", "read sensitive files", "gain privileges"]
_DIMENSIONS = 384


class Vocabulary:
    """Zipf-distributed words. The vocabulary is fixed, so each word's matches grow with the store."""

    def __init__(self, size: int, seed: int) -> None:
        chance = random.Random(seed)
        self._words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(3, 4))) for _ in range(size)]
        self._weights = list(accumulate(1 / rank for rank in range(1, size + 1)))

    def draw(self, chance: random.Random, count: int = 1) -> str:
        return " ".join(chance.choices(self._words, cum_weights=self._weights, k=count))


PRODUCTS, PROSE = Vocabulary(30_000, 1), Vocabulary(100_000, 2)


def queries(count: int) -> list[str]:
    """Products as often as they occur, so many queries consist of common words only."""
    chance = random.Random(4)
    return [f"{PRODUCTS.draw(chance)} {chance.choice(_FLAWS)}" for _ in range(count)]


def records(count: int) -> Iterator[dict]:
    chance = random.Random(3)
    for number in range(count):
        product = PRODUCTS.draw(chance)
        text = (
            f"A {chance.choice(_FLAWS)} vulnerability in {product} before {chance.randint(1, 9)}.3"
            f" allows remote attackers to {chance.choice(_IMPACTS)}"
            f" via {PROSE.draw(chance, chance.randint(10, 50))}."
        )
        references = [
            {
                "url": f"https://example.test/{product}/{number}/{n}",
                "source": "cna@example.test",
                "tags": ["Patch"],
            }
            for n in range(chance.randint(1, 7))
        ]
        weaknesses = [{"type": "Primary", "description": [{"lang": "en", "value": "CWE-787"}]}]
        yield nvd_item(
            f"CVE-{2080 + number % 20}-{10_000 + number // 20}",
            text,
            product=product,
            score=chance.randint(20, 100) / 10,
            age=chance.randint(0, 5000),
            references=references,
            weaknesses=weaknesses,
        )


def write_feed(path: Path, count: int) -> None:
    with path.open("w") as file:
        file.write('{"format": "NVD_CVE", "vulnerabilities": [')
        file.writelines(
            "," * bool(number) + json.dumps(record) for number, record in enumerate(records(count))
        )
        file.write("]}")


class WordVectors:
    """Sums a random vector per word, the first ones counting most, as a topic does in a real model."""

    identity, remote = "word vectors", False

    def __init__(self) -> None:
        self._table = np.random.default_rng(5).standard_normal((2**15, _DIMENSIONS), dtype=np.float32)

    def query(self, text: str) -> np.ndarray:
        rows = [zlib.crc32(word.encode()) % len(self._table) for word in WORD.findall(text.lower())]
        return np.float32(0.85) ** np.arange(len(rows), dtype=np.float32) @ self._table[rows]

    def documents(self, texts: Sequence[str]) -> list[np.ndarray]:
        return [self.query(text)[None] for text in texts]
