"""How users differ, as MovieLens shows it: python -m simulations.real_users FOLDER

These choices were committed before `randomised_users` first ran.

- A user of the study is a person in one fortnight in which they rated anything, and each rating is a search. As
  ratings come in bursts, a second reading takes a search for each ten.
- Their `engagement`, the chance that they look at a page at all, is the share of their ratings with 4 stars or more.
- Their `taste` is by how much they like one genre more than the rest, as a share of how much they like anything.
  Half of the users have it one way, and half the other.

Sampling noise is taken out of both spreads, by the covariance of a person's odd and even ratings.
"""

from pathlib import Path

import numpy as np
from msgspec import Struct
from pyarrow import csv

from interleave.experiment.definition import DAY
from simulations.datasets import folder_argument
from simulations.watching import Floats

LIKED = 4
RATINGS_A_SEARCH = (1, 10)
GENRES = ("Drama", "Comedy", "Action", "Thriller", "Adventure", "Romance")  # the most rated
FEWEST_RATINGS = 5  # with and without a genre, in each half


class Users(Struct, frozen=True):
    searches: Floats
    engagement: Floats
    taste: float


def movielens_users(folder: Path) -> Users:
    ratings, movies = (csv.read_csv(folder / "movielens" / f"{name}.csv") for name in ("ratings", "movies"))
    person = np.unique(ratings["userId"].to_numpy(), return_inverse=True)[1]
    liked, odd = ratings["rating"].to_numpy() >= LIKED, np.arange(len(person)) % 2 == 1

    def share(rows: Floats) -> Floats:
        counts = np.bincount(person, rows)
        return np.bincount(person, rows & liked) / np.where(counts < FEWEST_RATINGS, np.nan, counts)

    def true_variance(halves: list[Floats]) -> float:
        return float(np.cov(np.array(halves)[:, np.isfinite(sum(halves))])[0, 1])

    likes = share(np.ones_like(odd))
    engagement = likes.mean() + (likes - likes.mean()) * np.sqrt(true_variance([share(odd), share(~odd)]) / likes.var())
    genres_of = dict(zip(movies["movieId"].to_pylist(), movies["genres"].to_pylist()))
    variances = []
    for genre in GENRES:
        has = np.array([genre in genres_of[movie] for movie in ratings["movieId"].to_pylist()])
        variances.append(true_variance([share(half & has) - share(half & ~has) for half in (odd, ~odd)]))
    fortnight = ratings["timestamp"].to_numpy() // (14 * DAY)
    (who, _), searches = np.unique([person, fortnight.astype(int)], axis=1, return_counts=True)
    return Users(searches.astype(float), engagement[who], float(np.sqrt(np.mean(variances)) / likes.mean()))


def main(folder: Path) -> None:
    users = movielens_users(folder)
    print(f"{len(users.searches):,} users. Taste: ±{users.taste:.1%}.")
    for name, values in (("Searches", users.searches), ("Engagement", users.engagement)):
        print(f"{name}: mean {values.mean():.2f}, median {np.median(values):.2f}, deviation {values.std():.2f}.")


if __name__ == "__main__":
    main(folder_argument(__doc__))
