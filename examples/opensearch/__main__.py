"""Install, start and fill OpenSearch, then start the service and the film search: python -m examples.opensearch"""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from examples.launcher import arguments, launch
from examples.opensearch.engine import fill, opensearch_server
from examples.opensearch.films import Films, generated, movielens
from interleave import InputError


@contextmanager
def filled_engine(films: Films) -> Iterator[None]:
    print(f"Starting OpenSearch with {len(films):,} films", file=sys.stderr)
    with opensearch_server() as url:
        fill(url, films)
        os.environ["OPENSEARCH_URL"] = url
        print(f"Engine: {url}", flush=True)
        yield


if __name__ == "__main__":
    parser = arguments()
    parser.add_argument("--movielens", type=Path, metavar="FOLDER", help="holds movies.csv and ratings.csv")
    given = parser.parse_args()
    try:
        engine = filled_engine(movielens(given.movielens) if given.movielens else generated())
        definition = Path(__file__).with_name("experiment.json")
        launch("examples.opensearch.app:app", definition, "/as/tester", "/experiments/films", given.port, engine)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
