"""The shop's ranker, and the one that hopes to replace it."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from difflib import get_close_matches

from examples.shop.catalog import Product


def words(text: str) -> list[str]:
    return text.lower().split()


def trigrams(text: str) -> list[str]:
    return [f" {word} "[at : at + 3] for word in words(text) for at in range(len(word))]


class Bm25:
    """BM25 over the terms of each title, times a boost for the product. An unknown term stands for the closest one."""

    def __init__(
        self, products: Iterable[Product], terms: Callable[[str], list[str]], boost: Callable[[Product], float]
    ) -> None:
        self._terms = terms
        self._products = {product.id: product for product in products}
        titles = {id: Counter(terms(product.title)) for id, product in self._products.items()}
        mean_length = sum(title.total() for title in titles.values()) / len(titles)
        self._weights: dict[str, dict[int, float]] = defaultdict(dict)
        for id, title in titles.items():
            damping = 1.2 * (0.25 + 0.75 * title.total() / mean_length)
            for term, count in title.items():
                self._weights[term][id] = boost(self._products[id]) * 2.2 * count / (count + damping)

    def search(self, query: str) -> list[Product]:
        """Every product, with the matches first. The slots past the end of a short ranking would earn no credit."""
        scores = dict.fromkeys(self._products, 0.0)
        for term in self._terms(query):
            known = [term] if term in self._weights else get_close_matches(term, self._weights, 1, 0.75)
            weights = self._weights[known[0]] if known else {}
            rarity = math.log(1 + (len(self._products) - len(weights) + 0.5) / (len(weights) + 0.5))
            for id, weight in weights.items():
                scores[id] += rarity * weight
        return [self._products[id] for id in sorted(scores, key=lambda id: (-scores[id], id))]


def keyword(products: Iterable[Product]) -> Bm25:
    """Matches whole words, and corrects their spelling."""
    return Bm25(products, words, lambda product: 1.0)


def fuzzy(products: Iterable[Product]) -> Bm25:
    """Matches runs of three letters, and favours well-rated products."""
    return Bm25(products, trigrams, lambda product: product.rating**0.3)
