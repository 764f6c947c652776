"""`interleave evaluate` against pytrec_eval on a small and a large input, and against itself on ten times more.

    python benchmarks/offline_metrics.py [--queries 10000] [--judged 20] [--repeats 5]

Each side is a whole process that reads the same TREC files. Time is CPU time, the best of alternating repeats.
Exits with 1 if a target is missed.
"""

import argparse
import json
import math
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

DEPTH = 100
FEW = 50  # queries, as in a TREC track
METRICS = {"nDCG@10": "ndcg_cut_10", "AP": "map", "P@5": "P_5", "R@100": "recall_100", "RR": "recip_rank"}
PEER = """
import json, sys, pytrec_eval
qrels, run = pytrec_eval.parse_qrel(open(sys.argv[1])), pytrec_eval.parse_run(open(sys.argv[2]))
values = pytrec_eval.RelevanceEvaluator(qrels, sys.argv[3:]).evaluate(run).values()
print(json.dumps({name: sum(each[name] for each in values) / len(values) for name in sys.argv[3:]}))
"""


def write_files(folder: Path, queries: int, judged: int) -> list[str]:
    """Each query ranks 100 of its 200 candidates by falling score; the judged ones are drawn from all 200."""
    rng = random.Random(1)
    paths = [folder / f"{queries}.qrels", folder / f"{queries}.run"]
    with paths[0].open("w") as qrels, paths[1].open("w") as run:
        for query in range(queries):
            items = rng.sample(range(10_000_000), 2 * DEPTH)
            scores = sorted((round(rng.uniform(0, 30), 4) for _ in range(DEPTH)), reverse=True)
            qrels.writelines(f"q{query} 0 d{item} {rng.randrange(4)}\n" for item in rng.sample(items, judged))
            ranking = enumerate(zip(items, scores), 1)
            run.writelines(f"q{query} Q0 d{item} {rank} {score:.4f} bench\n" for rank, (item, score) in ranking)
    return list(map(str, paths))


def measure(command: list[str], folder: str) -> tuple[float, float, dict]:
    """CPU seconds, peak megabytes and the JSON that was printed."""
    # Idle BLAS threads would add CPU time to both sides. Both get bytecode, as an installed package has.
    settings = {"OPENBLAS_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    process = subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | settings)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[0]} failed")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return usage.ru_utime + usage.ru_stime, megabytes, json.loads(output)


def ours(files: list[str]) -> list[str]:
    program = str(Path(sys.executable).with_name("interleave"))
    return [program, "evaluate", *files, "--json", *(f"--metric={name}" for name in METRICS)]


def side_by_side(commands: dict[str, list[str]], repeats: int, folder: str) -> list[tuple[float, float]]:
    """Prints and returns each command's seconds and megabytes. The first two must agree on the values."""
    expected, printed = (measure(command, folder)[2] for command in list(commands.values())[:2])  # writes the bytecode
    (found,) = printed["rankers"].values()
    if not all(math.isclose(found[name], expected[peer], abs_tol=1e-9) for name, peer in METRICS.items()):
        sys.exit(f"the values differ: {found} against {expected}")
    rounds = [[measure(command, folder)[:2] for command in commands.values()] for _ in range(repeats)]
    best = [min(side) for side in zip(*rounds)]
    for name, (seconds, megabytes) in zip(commands, best):
        print(f"{name:32}{seconds:8.3f} CPU s{megabytes:7.0f} MB")
    return best


def both(files: list[str], queries: int) -> dict[str, list[str]]:
    peer = [sys.executable, "-c", PEER, *files, *METRICS.values()]
    return {f"pytrec_eval, {queries:,} queries": peer, f"interleave, {queries:,} queries": ours(files)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--judged", type=int, default=20, help="judgments for each query, up to 200")
    parser.add_argument("--repeats", type=int, default=5)
    args = parser.parse_args()
    print(f"{DEPTH} items and {args.judged} judgments a query")
    with tempfile.TemporaryDirectory() as folder:
        few, many, most = (write_files(Path(folder), n, args.judged) for n in (FEW, args.queries, 10 * args.queries))
        (peer_on_few, _), (on_few, _) = side_by_side(both(few, FEW), 4 * args.repeats, folder)
        commands = both(many, args.queries) | {f"interleave, {10 * args.queries:,} queries": ours(most)}
        (peer, _), own, tenfold = side_by_side(commands, args.repeats, folder)

    small, large, time, memory = peer_on_few / on_few, peer / own[0], tenfold[0] / own[0], tenfold[1] / own[1]
    print(f"{FEW} queries: {small:.2f} times as fast as pytrec_eval")
    print(f"{args.queries:,} queries: {large:.2f} times as fast (target: at least 1.8)")
    print(f"10 times the input: {time:.1f} times the time, {memory:.1f} times the memory (target: at most 12)")
    return int(large < 1.8 or max(time, memory) > 12)


if __name__ == "__main__":
    sys.exit(main())
