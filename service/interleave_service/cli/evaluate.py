"""`interleave evaluate`: offline metrics from files."""

import gc
import os
from pathlib import Path
from typing import Annotated

import typer

from interleave_service.cli.options import JsonOption
from interleave_service.cli.output import show

DEFAULT_METRICS = ["nDCG@10", "AP", "P@10", "R@100", "RR"]
GradesOption = Annotated[
    str | None, typer.Option(metavar="MAP", help="Grades for the words in the judgments, such as Good=2,Fair=1,Bad=0.")
]


def evaluate(
    qrels: Annotated[str, typer.Argument(help="Judgments: a table, TREC, RankLib or OpenSearch; - for none.")],
    runs: Annotated[list[str], typer.Argument(help="Runs: tables, TREC or MS MARCO.")],
    metrics: Annotated[
        list[str],
        typer.Option(
            "--metric", "-m", metavar="NAME", help="A metric, such as nDCG@10 or 'AP(rel=2)@100'. Repeat it for more."
        ),
    ] = DEFAULT_METRICS,
    grades: GradesOption = None,
    catalog: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Items with their genres, vectors or popularity.")
    ] = None,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="What each user has seen, for GenreOverlap.")
    ] = None,
    per_query: Annotated[bool, typer.Option("--per-query", "-q", help="Also print each query's values.")] = False,
    alpha: Annotated[float, typer.Option(metavar="NUMBER", help="The error rate of the tests and intervals.")] = 0.05,
    as_json: JsonOption = False,
) -> None:
    """Score runs against judgments, and test their differences."""
    gc.set_threshold(1_000_000)  # importing and reading make many objects and next to no cycles
    import msgspec

    from interleave import metrics as offline

    # Parsed first, so that a mistyped name does not wait for the files.
    kinds = {offline.parse_metric(name).definition.kind for name in metrics}
    judgments = None if qrels == "-" else offline.read_packed_judgments(qrels, grades=grades)
    read = offline.read_scores if "scores" in kinds else offline.read_packed_run
    result = offline.compare(
        {name: read(path) for name, path in zip(_names(list(map(Path, runs))), runs)},
        judgments,
        metrics,
        catalog=offline.read_catalog(catalog) if catalog else None,
        history=offline.read_history(history) if history else None,
        alpha=alpha,
    )
    if as_json:
        fields = msgspec.structs.asdict(result)
        if not per_query:
            del fields["per_query"]
        show(fields, as_json)
    else:
        from interleave.render.comparison_text import per_query_table

        typer.echo(f"{per_query_table(result)}\n\n{result}" if per_query else str(result))
    gc.freeze()  # the process ends here, and a last collection would walk every module of numpy and pyarrow


def _names(paths: list[Path]) -> list[str]:
    """The files' stems, or as much more of their paths as tells them apart."""
    paths = [Path(os.fsencode(path).decode(errors="replace")) for path in paths]  # JSON holds only valid text
    for names in ([path.stem for path in paths], [path.name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(paths):
            return names
    return [f"{path.stem} ({number})" for number, path in enumerate(paths, 1)]
