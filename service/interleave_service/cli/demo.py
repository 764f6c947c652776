"""`interleave demo`: the service, the client and simulated users, all in one command."""

import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import typer

from interleave import Admin, Client
from interleave.base.errors import InputError
from interleave.render.report_text import progress_line
from interleave.simulation import ClickModel, QuerySet, click_model, draw_clicks, generated_set, query_set
from interleave.simulation.remote import create_in
from interleave.simulation.running import simulated_definition
from interleave_service.cli.options import KeyOption
from interleave_service.launch import ServiceProcess

IMPRESSIONS = 4_000
LONGEST_RUN = 20_000  # it goes on to here while undecided, unless the clicks are blind
WATCH_SECONDS = 30
WATCH_LOOKS = 15
QUICK_LOOKS = 3
PAGE_LENGTH = 10


def demo(
    runs: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="A B", help="Two run files, in place of generated rankers.")
    ] = None,
    qrels: Annotated[Path | None, typer.Option(metavar="FILE", help="The judgments for --runs.")] = None,
    blind: Annotated[bool, typer.Option("--blind", help="Clicks depend on position alone: nobody should win.")] = False,
    store: Annotated[
        str | None, typer.Option(metavar="FILE|URL", help="A file or a Redis URL; by default a temporary file.")
    ] = None,
    port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="By default a free one.", show_default=False)
    ] = 0,
    key: KeyOption = None,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Seeds the users and the coins.")] = 0,
    exit_: Annotated[bool, typer.Option("--exit", help="Run at full speed, and end at the verdict.")] = False,
) -> None:
    """Start the service, and watch simulated users take an experiment to its verdict."""
    if (runs is None) != (qrels is None):
        raise InputError("--runs and --qrels go together")
    queries = query_set(runs, qrels) if runs else generated_set({"bm25": 1.3, "dense": 1.0})
    model = click_model("blind" if blind else "position", queries.top_grade)
    for stop in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        signal.signal(stop, _interrupt_once)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="interleave-demo-")))
        process = stack.enter_context(ServiceProcess(store or str(folder / "demo.db"), "--accept-data-loss", port=port))
        admin = stack.enter_context(Admin(process.url, key))
        taken = {each.name for each in admin.list()}
        name = next(name for n in count(1) if (name := f"demo-{n}" if n > 1 else "demo") not in taken)
        about = "Simulated users who click by position alone." if blind else "Simulated users who follow the judgments."
        create_in(admin, simulated_definition(queries, seed, name=name, description=about), queries.judgments_file())
        dashboard = f"{process.url}/experiments/{name}"
        typer.echo(f"Dashboard: {dashboard}\n{about}")
        typer.echo(f"The interval for the share of credit that goes to {queries.rankers[1]!a}; | marks a tie:\n")

        planned = max(IMPRESSIONS, len(queries.queries))
        until_undecided = planned if blind else max(planned, LONGEST_RUN)
        until_decided = len(queries.queries) if exit_ else planned
        with Client(process.url, key, strict=True, start_timeout=30, spool=folder / "spool") as client:
            for done in _looks(_searches(client, name, queries, model, seed), planned, paced=not exit_):
                if not client.flush(60):
                    raise ConnectionError("the service did not store the simulated traffic")
                report = admin.report(name)
                typer.echo(progress_line(report))
                if done >= (until_undecided if report.verdict == "undecided" else until_decided):
                    break
        try:
            typer.echo(f"\n{report}")
            if not exit_:
                typer.echo(f"\nThe dashboard stays up at {dashboard}\nPress Ctrl-C to stop.")
            while not exit_:
                time.sleep(60)
        except KeyboardInterrupt:
            pass


def _looks(searches: Iterator[None], planned: int, paced: bool) -> Iterator[int]:
    """Make searches, and yield their number when a look is due. They start slowly, as the interval closes fast then."""
    looks, start, done = WATCH_LOOKS if paced else QUICK_LOOKS, time.monotonic(), 0
    for look in count(1):
        due = round(planned * (look / looks) ** 2)
        for _ in islice(searches, due - done):
            done += 1
            if paced and done <= planned:
                time.sleep(max(0, start + WATCH_SECONDS * (done / planned) ** 0.5 - time.monotonic()))
        yield done
        if done < due:
            return


def _searches(client: "Client", name: str, queries: "QuerySet", model: "ClickModel", seed: int) -> Iterator[None]:
    """Each step is one search, made as serving code would make it. The queries take turns, so that all are served."""
    rng = np.random.default_rng(seed)
    for number, query in enumerate(cycle(queries.queries)):
        unit = f"user-{rng.integers(LONGEST_RUN)}"
        page = client.mix(name, unit=unit, query=query.id, rankings=query.rankings, length=PAGE_LENGTH, seed=number)
        if page.impression is None:
            typer.echo(f"The traffic ends here, as pages are no longer mixed: {page.reason}.")
            return
        for position in draw_clicks(model, query, page.items, rng):
            client.click(name, page.impression, page.items[position - 1], position=position)
        yield


def _interrupt_once(*_: object) -> None:
    """A second signal must not cut short the stopping of the service."""
    for stop in signal.valid_signals():
        if signal.getsignal(stop) is _interrupt_once:
            signal.signal(stop, signal.SIG_IGN)
    raise KeyboardInterrupt
