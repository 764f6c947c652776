import json
import subprocess
import sys
from pathlib import Path

import pytest

FILES = {
    "qrels": "1 0 a 1\n2 0 b 1\n",
    "old.run": "1 Q0 a 1 2 t\n1 Q0 b 2 1 t\n",
    "new.csv": "query,item,score\n1,a,1\n2,b,1\n3,b,1\n",
    "catalog.csv": "item,genres\na,x\nb,y\n",
    "history.csv": "user,item\n1,a\n",
}


@pytest.fixture
def cli(tmp_path):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)

    def run(*arguments):
        command = [Path(sys.executable).with_name("interleave"), "evaluate", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def test_json(cli):
    output = json.loads(cli("qrels", "old.run", "new.csv", "-m", "map", "-m", "Jaccard@2", "--json", "-q").stdout)
    assert output["rankers"] == {"old": {"map": 0.5}, "new": {"map": 1}}
    assert output["between"] == {"new": {"Jaccard@2": pytest.approx(1 / 6)}}
    assert (output["counts"]["old"]["missing"], output["counts"]["new"]["unjudged"]) == (1, 1)
    assert output["per_query"]["old"]["map"] == {"1": 1, "2": 0}
    assert output["differences"][0]["p_value"] == pytest.approx(0.5)
    assert output["pareto"][0]["dominant"] == "new"


def test_text_gives_values_conventions_counts_and_dominance(cli):
    output = cli("qrels", "old.run", "new.csv").stdout
    assert "nDCG@10  0.5000  1.0000  nDCG(gain=linear,unjudged=irrelevant,empty=zero)@10" in output
    assert "new Pareto-dominates old" in output and "1 of 2 judged queries missing" in output


def test_words_take_a_map_and_unrated_rows_are_shown(cli, tmp_path):
    (tmp_path / "words.csv").write_text("query,docid,rating\n1,a,Bad\n1,b,Good\n1,c,\n")
    assert "--grades 'Bad=N,Good=N'" in cli("words.csv", "old.run").stderr
    output = cli("words.csv", "old.run", "--grades", "Good=1,Bad=0", "-m", "RR").stdout
    assert "0.5000" in output and "1 unrated row" in output


def test_catalog_metrics_need_no_judgments(cli):
    options = ["--catalog", "catalog.csv", "--history", "history.csv", "-m", "GenreOverlap@2", "--json"]
    assert json.loads(cli("-", "old.run", *options).stdout)["rankers"] == {"old": {"GenreOverlap@2": 0.5}}


def test_runs_with_one_stem_stay_apart(cli, tmp_path):
    (tmp_path / "old.csv").write_text(FILES["new.csv"])
    output = json.loads(cli("qrels", "old.run", "old.csv", "-m", "MAE", "--json").stdout)
    assert output["rankers"] == {"old.run": {"MAE": 1}, "old.csv": {"MAE": 0}}


def test_a_query_cannot_drive_the_terminal(cli, tmp_path):
    (tmp_path / "odd.csv").write_text("query,item,rank\n[red]\x1b[2J,a,1\n")
    assert r"[red]\x1b[2J" in cli("-", "odd.csv", "-m", "UserCoverage", "-q").stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["old.run", "qrels"], "old.run, line 1: expected 4 fields"),
        (["qrels", "absent"], "absent: No such file"),
        (["qrels", "old.run", "-m", "ndgc"], "unknown metric"),
        (["qrels", "old.run", "-m", "RBO@5"], "give a second one"),
    ],
)
def test_bad_input_exits_with_2_and_the_cause(cli, arguments, cause):
    result = cli(*arguments)
    assert result.returncode == 2 and cause in result.stderr and not result.stdout


def test_large_trec_files_load_neither_pandas_nor_scipy(tmp_path):
    (tmp_path / "qrels").write_text("q1 0 d1 1\n")
    (tmp_path / "run").write_text("".join(f"q{n // 100} Q0 d{n} 1 {-n} tag\n" for n in range(100_000)))
    command = [sys.executable, "-X", "importtime", "-m", "interleave_service", "evaluate", "qrels", "run"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "pyarrow.csv" in imported and not imported & {"pandas", "scipy"}
