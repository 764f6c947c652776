"""Each command as a whole process, against starting Python and importing typer.

    python benchmarks/commands.py [--all]

Exits with 1 if `--help` takes more than twice that. Leave bytecode caching on.
"""

import argparse
import resource
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import interleave
from interleave.simulation import QuerySet, generated_set
from interleave_service.launch import ServiceProcess

ROUNDS = 15
TARGET = 2.0


def cpu(*arguments: str) -> float:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def command(*arguments: str) -> float:
    return cpu("-c", "from interleave_service.cli import main; main()", *arguments)


def trec_files(queries: QuerySet, folder: str) -> list[str]:
    """The paths of the judgments and of each ranker's run."""
    lines = {"qrels": [f"{q.id} 0 {item} {grade:g}" for q in queries.queries for item, grade in q.grades.items()]}
    for name in queries.rankers:
        ranked = ((q.id, rank, item) for q in queries.queries for rank, item in enumerate(q.rankings[name], 1))
        lines[name] = [f"{query} Q0 {item} {rank} {-rank} {name}" for query, rank, item in ranked]
    for name, each in lines.items():
        Path(folder, f"{name}.txt").write_text("\n".join(each))
    return [f"{folder}/{name}.txt" for name in lines]


def ratio(rounds: int, *arguments: str) -> float:
    """By the least time of each, since other work on the machine only adds to it."""
    times = [(cpu("-c", "import typer"), command(*(each.format(n) for each in arguments))) for n in range(rounds)]
    bare, taken = map(min, zip(*times))
    print(f"| `{arguments[0]}` | {taken * 1e3:.0f} ms | {taken / bare:.1f} |", flush=True)
    return taken / bare


def the_others(folder: str, url: str) -> None:
    queries = generated_set({"old": 1.3, "new": 1.0}, 50)
    files, at = trec_files(queries, folder), ("--url", url)
    interleave.simulate(queries, impressions=1_000, url=url, name="small")
    Path(folder, "one.toml").write_text('[[experiments]]\nname = "applied"\nrankers = ["old", "new"]\n')
    for arguments in [
        ("show", "small", *at),
        ("apply", f"{folder}/one.toml", *at),
        ("report", "small", *at),
        ("export", "small", f"{folder}/export-{{}}", *at),
        ("analyze", f"{folder}/export-0"),
        ("audit",),
        ("evaluate", *files),
        ("simulate", *files, "--impressions", "1000"),
        ("plan", *files),
    ]:
        ratio(2, *arguments)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--all", action="store_true", help="also the commands that have no target, on small inputs")
    everything = parser.parse_args().all
    with TemporaryDirectory() as folder, ServiceProcess(f"{folder}/store.db") as service:
        with interleave.Admin(service.url) as admin:
            admin.apply({"name": f"experiment-{n}", "rankers": ["old", "new"]} for n in range(20))
        print("| Command | CPU time | Times `import typer` |\n|---|---|---|")
        for_help = ratio(ROUNDS, "--help")
        ratio(ROUNDS, "list", "--url", service.url)
        if everything:
            the_others(folder, service.url)
    return int(for_help > TARGET)


if __name__ == "__main__":
    sys.exit(main())
