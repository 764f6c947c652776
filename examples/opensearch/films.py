"""Films by id, each with its title, genres and number of ratings."""

import random
from collections import Counter
from pathlib import Path
from typing import Any

from interleave.metrics import read_catalog, read_ratings
from interleave.readers.catalog import read_titles

Films = dict[str, dict[str, Any]]

# Real titles have these words too, so one list of queries serves both catalogs.
ADJECTIVES = ["american", "bad", "big", "black", "dark", "dead", "good", "great", "last", "little", "lost", "red"]
NOUNS = ["city", "day", "girl", "house", "king", "life", "love", "man", "night", "star", "story", "war", "world"]
GENRES = ["Action", "Comedy", "Crime", "Documentary", "Drama", "Horror", "Romance", "Sci-Fi"]
PATTERNS = ["the {a} {n}", "{a} {n}", "{n} of the {a} {m}", "a {n} in the {m}", "{a} {n}, {b} {m}"]


def generated(size: int = 2_000) -> Films:
    chance, films = random.Random(1), {}
    for id in range(1, size + 1):
        (a, b), (n, m) = chance.sample(ADJECTIVES, 2), chance.sample(NOUNS, 2)
        title = chance.choice(PATTERNS).format(a=a, b=b, n=n, m=m).title()
        films[str(id)] = {
            "title": f"{title} ({chance.randint(1950, 2020)})",
            "genres": chance.sample(GENRES, chance.randint(1, 3)),
            "ratings": int(chance.lognormvariate(1.3, 1.4)),
        }
    return films


def movielens(folder: Path) -> Films:
    """`folder` holds movies.csv and ratings.csv of MovieLens (GroupLens; for research use)."""
    ratings = Counter(film for rated in read_ratings(folder / "ratings.csv").values() for film in rated)
    titles, genres = read_titles(folder / "movies.csv"), read_catalog(folder / "movies.csv").genres
    return {
        id: {"title": title, "genres": sorted(map(str.title, genres.get(id, ()))), "ratings": ratings[id]}
        for id, title in titles.items()
    }
