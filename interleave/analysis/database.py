"""DuckDB, with bounded memory, for the files in `sql/`.

Those files are Jinja templates. A template is given only the shape of a query, such as whether it has a filter. All
values, and so all of users' text, are bound as `$parameters`.
"""

import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cache, lru_cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import duckdb
import jinja2

from interleave.base.release import RELEASE

VERSION = f"{RELEASE} {duckdb.__version__}"  # what was kept under another is made again
MEMORY = "1GB"  # beyond this, DuckDB spills to its folder
ROWS_FOR_A_THREAD = 150_000
FEW_ROWS = 20_000

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "preserve_insertion_order": False,
    # Estimates know nothing of a row's width. So the right side of a join is the one that is held in memory.
    "disabled_optimizers": "join_order,build_side_probe_side",
}

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("sql")), undefined=jinja2.StrictUndefined, auto_reload=False
)


class Database:
    """`folder` is private, and goes with the database. Every file that it runs gets `shape` and `parameters`."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, folder: Path) -> None:
        self.connection, self.folder = connection, folder
        self.shape: dict[str, Any] = {}
        self.parameters: dict[str, Any] = {}
        self.subject: object = None  # what these were last set up for
        self._bound: dict[str, Any] = {}

    def run(self, name: str, shape: Mapping[str, Any] = {}, **parameters: Any) -> duckdb.DuckDBPyConnection:
        """Run `sql/NAME.sql`. The result is that of its last statement."""
        for statement in self._statements(name, shape, parameters):
            self.connection.execute(statement)
        return self.connection

    def results(self, name: str, shape: Mapping[str, Any] = {}, **parameters: Any) -> list[list[Any]]:
        """Run `sql/NAME.sql`, and give the rows of each of its SELECT statements."""
        found = []
        for statement in self._statements(name, shape, parameters):
            self.connection.execute(statement)
            if statement.type == duckdb.StatementType.SELECT:
                found.append(self.connection.fetchall())
        return found

    def rows(self, name: str, shape: Mapping[str, Any] = {}, **parameters: Any) -> duckdb.DuckDBPyRelation:
        """Run `sql/NAME.sql`, and give its last statement to be read as Arrow."""
        text = self.query(name, shape, **parameters)
        return self.connection.sql(text, params={key: self._bound[key] for key in _parsed(text)[0].named_parameters})

    def query(self, name: str, shape: Mapping[str, Any] = {}, **parameters: Any) -> str:
        """Run `sql/NAME.sql` but for its last statement, and give the text of that."""
        *before, last = self._statements(name, shape, parameters)
        for statement in before:
            self.connection.execute(statement)
        return last.query.strip().removesuffix(";")

    def execute(self, text: str) -> duckdb.DuckDBPyConnection:
        """One statement, whose parameters are bound already."""
        return self.connection.execute(_parsed(text)[0])

    def has(self, rows: str) -> bool:
        """Whether there are any such rows, for the steps that most logs can do without."""
        return bool(self.execute(f"SELECT 1 FROM {rows} LIMIT 1").fetchall())

    def bind(self, name: str, value: Any) -> None:
        """As a variable, so that views can have parameters too."""
        if name not in self._bound or self._bound[name] != value:
            self.connection.execute(_parsed(f'SET VARIABLE "{name}" = ?')[0], [value])
            self._bound[name] = value

    def _statements(
        self, name: str, shape: Mapping[str, Any], parameters: Mapping[str, Any]
    ) -> Iterator[duckdb.Statement]:
        text = _TEMPLATES.get_template(f"{name}.sql").render({**self.shape, **shape})
        values = {**self.parameters, **parameters}
        for statement in _parsed(text):
            for key in statement.named_parameters:
                self.bind(key, values[key])
            yield statement


@cache
def _shared_instance(process: int) -> duckdb.DuckDBPyConnection:
    """For small work, which takes less time than DuckDB does to start. Each cursor has its own TEMP tables."""
    needless = "common_subplan,compressed_materialization,statistics_propagation,join_filter_pushdown"
    settings = _SETTINGS | {"disabled_optimizers": f"{_SETTINGS['disabled_optimizers']},{needless}"}
    return duckdb.connect(config=settings | {"threads": 1, "async_threads": 0, "temp_directory": ""})


@lru_cache(512)
def _parsed(text: str) -> list[duckdb.Statement]:
    with _shared_instance(os.getpid()).cursor() as connection:
        return connection.extract_statements(text)


@contextmanager
def database(rows: int = FEW_ROWS) -> Iterator[Database]:
    """It takes a thread for so many `rows`, up to one for each core. Below FEW_ROWS, make only TEMP tables."""
    owner, folder = os.getpid(), mkdtemp(prefix="interleave-")
    threads = min(os.cpu_count() or 1, 1 + rows // ROWS_FOR_A_THREAD)
    own: dict[str, Any] = _SETTINGS | {"threads": threads, "memory_limit": MEMORY, "temp_directory": folder}
    try:
        opened = nullcontext(_shared_instance(owner)) if rows < FEW_ROWS else duckdb.connect(config=own)
        # Always a cursor: in Jupyter without ipywidgets, a connection itself refuses the setting below.
        with opened as instance, instance.cursor() as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Database(connection, Path(folder))
    except duckdb.IOException as error:  # the disk is full, or a file was deleted while it was read
        raise (FileNotFoundError if "No " in str(error) else OSError)(str(error)) from None
    finally:
        if os.getpid() == owner:  # a forked child that exits must leave its parent's files
            shutil.rmtree(folder, ignore_errors=True)
