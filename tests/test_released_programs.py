"""The programs in the last release's README, docs and examples run unchanged on today's code, and its clients
against today's service."""

import io
import subprocess
import sys
import tarfile

import pytest

from benchmarks.released import COMMIT, unpack
from interleave_service.launch import ServiceProcess
from tests.calls import Trial, connect
from tests.servers import program
from tests.test_docs import ROOT, blocks, run, run_curl


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """Its pages and examples without its packages, so that only today's can be imported."""
    command = [program("git"), "-C", ROOT, "archive", COMMIT, "README.md", "docs", "examples"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="module")
def searching(tmp_path_factory):
    with ServiceProcess(str(tmp_path_factory.mktemp("service") / "store.db")) as service:
        with connect(service) as http:
            http.post("/v1/experiments", json={"name": "search", "rankers": ["bm25", "dense"]}).raise_for_status()
        yield service


def test_python_examples(release, searching, tmp_path_factory):
    pages = [page for page in sorted(release.rglob("*.md")) if blocks(page, "python")]
    assert release / "README.md" in pages
    for page in pages:
        script, folder = "\n".join(blocks(page, "python")), tmp_path_factory.mktemp(page.stem)
        assert run([sys.executable, "-c"], script, searching, folder).stderr == "", page.name


def test_the_http_walk_through(release, service, tmp_path):
    report = run_curl(release / "docs" / "api.md", service, tmp_path)
    assert (report["preference"], report["offline"]["judged_queries"], report["state"]) == (1, 1, "paused")


def test_the_outside_simulator_needs_only_the_upgrade_step_for_positions(release, searching):
    script = (release / "examples" / "outside_simulator.py").read_text()
    assert "set trust_positions" in run([sys.executable, "-c"], script, searching, release).stdout
    upgraded = script.replace("simulated=True", "simulated=True, trust_positions=True")
    assert "by_price is preferred" in run([sys.executable, "-c"], upgraded, searching, release).stdout


FLAGS = """
from openfeature import api
from openfeature.provider.in_memory_provider import InMemoryFlag, InMemoryProvider
from examples import flags_growthbook, flags_openfeature

api.set_provider_and_wait(InMemoryProvider({"search-interleaving": InMemoryFlag("on", {"on": "mixed"})}))
for search in (
    flags_growthbook.Search("http://127.0.0.1:8000", flags_growthbook.FEATURES, lambda row: None),
    flags_openfeature.Search("http://127.0.0.1:8000", api.get_client()),
):
    assert search.client.refresh()
    print(*sorted({search.page(f"u{n}", "q", {"bm25": ["a"], "dense": ["b"]}).reason for n in range(50)}))
"""

SHOP = """
import os
os.environ["INTERLEAVE_URL"] = "http://127.0.0.1:8000"
from examples.shop import __main__, app

assert app.client.refresh()
page = app.results_for_apps("ann", "warm boots")
app.click_from_apps(page["products"][0].id, 1, page["impression"])
"""


def test_the_flag_systems_and_the_shop(release, service):
    hosted = {"name": "search", "rankers": ["bm25", "dense"], "assignment": "host", "arms": {"mixed": 1, "bm25": 1}}
    with connect(service) as http:
        http.post("/v1/experiments", json=hosted).raise_for_status()
        http.post(
            "/v1/experiments", content=(release / "examples/shop/experiment.json").read_bytes()
        ).raise_for_status()
        result = run([sys.executable, "-c"], f"{FLAGS}{SHOP}print(app.__file__)", service, release)
        counts = http.get("/v1/experiments/shop/report").json()["counts"]
    assert result.stdout.splitlines() == ["mixed not_enrolled plain_arm", "mixed", f"{release}/examples/shop/app.py"]
    assert (counts["impressions"], counts["events"], result.stderr) == (1, 1, "")


RELEASED_CLIENTS = """
import sys, interleave
url = "http://127.0.0.1:8000"
with interleave.Client(url, strict=True, spool="spool", start_timeout=10) as client, interleave.Admin(url) as admin:
    for experiment in admin.list():
        page = client.mix(experiment.name, unit="u", rankings={name: [name, "x"] for name in experiment.rankers})
        client.click(experiment.name, page.impression, page.items[0], position=1)
        assert client.flush(30)
        counts = admin.report(experiment.name).counts
        print(page.reason, counts.impressions, counts.events, admin.update(experiment.name, state="paused").state)
    print(admin.create("own", ["a", "b"]).id == admin.create("own", ["a", "b"], design="multileave").id)
print(interleave.__file__)
"""


def test_its_clients_read_and_mix_every_kind_of_experiment(service, tmp_path, monkeypatch):
    environment = unpack(tmp_path / "release") or pytest.skip("needs the repository's history")
    watch = {"event": "watch", "cap": 600, "combine": "max", "transform": "sqrt", "better": None}
    kinds = [
        {"end": {"days": 14}, "trust_positions": True},
        {"method": "counterfactual"},
        {"metrics": [{}, {"event": "dwell", "min_value": 30}, {"name": "all", "weights": {"click": 1, "cart": 3}}]},
        {
            "metrics": [{}, watch],
            "guardrails": [{"event": "hide", "better": "fewer"}],
            "arms": {"mixed": 1e6, "old": 1},
        },
        *({"rankers": list("abc"), "design": design} for design in ("duels", "multileave", "challengers")),
    ]
    with connect(service) as http:
        first, *_ = [Trial(http, **fields) for fields in kinds]
        assert http.get(first.path).json()["metrics"] == [{"event": "click", "window": 604_800, "cap": None}]
    monkeypatch.setenv("PYTHONPATH", environment["PYTHONPATH"])
    result = run([sys.executable, "-P", "-c"], RELEASED_CLIENTS, service, tmp_path)
    expected = ["mixed 1 1 paused"] * len(kinds) + ["True", str(tmp_path / "release/interleave/__init__.py")]
    assert (result.stdout.splitlines(), result.stderr) == (expected, "")


RELEASED_PREVIEW = """
import interleave
with interleave.Client("http://127.0.0.1:8000", strict=True, spool="spool", start_timeout=10) as client:
    for name in ("rolled", "previewed"):
        page = client.mix(name, unit="qa", rankings={"old": ["a"], "new": ["b"]})
        print(page.reason, page.impression or page.items)
    assert client.flush(30)
"""


def test_its_clients_serve_the_control_in_a_rollout_and_their_previews_do_not_count(
    http, shared_service, tmp_path, monkeypatch
):
    environment = unpack(tmp_path / "release") or pytest.skip("needs the repository's history")
    Trial(http, name="rolled", state="stopped", rollout={"ranker": "new"})
    previewed = Trial(http, name="previewed", preview={"qa": "mixed"})
    monkeypatch.setenv("PYTHONPATH", environment["PYTHONPATH"])
    result = run([sys.executable, "-P", "-c"], RELEASED_PREVIEW, shared_service, tmp_path)
    assert (result.stdout.splitlines()[0], result.stderr) == ("stopped ['a']", "")
    assert http.get(f"{previewed.path}/check").json()["counts"]["previews"] == 1
    assert previewed.report()["counts"]["impressions"] == 0


def test_movielens(release, searching, tmp_path):
    ratings = [f"{user},{(user * 7 + n) % 40},{n % 5 + 1}" for user in range(30) for n in range(15)]
    (tmp_path / "ratings.csv").write_text("\n".join(["userId,movieId,rating", *ratings]))
    (tmp_path / "movies.csv").write_text("movieId,genres\n" + "".join(f"{n},Drama|G{n % 4}\n" for n in range(40)))
    command = [sys.executable, release / "examples" / "movielens.py"]
    assert "GenreOverlap@10" in run(command, ".", searching, tmp_path).stdout
