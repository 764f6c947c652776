"""The vectors are frozen: a change to them moves users between arms and gives one impression id two pages."""

import json
import random
import shutil
import subprocess
from pathlib import Path

import httpx
import msgspec
import pytest

import interleave
from interleave.enrolment.assignment import assign, point
from interleave.experiment.definition import Experiment
from interleave.mixing.coins import SeededCoins
from interleave.serving.answering import serve, unmixed
from interleave.serving.search import Search

FILE = Path(__file__).parents[1] / "vectors.json"
DUELS = FILE.with_name("vectors-duels.json")
COUNTERFACTUAL = FILE.with_name("vectors-counterfactual.json")
VECTORS = json.loads(FILE.read_text(encoding="utf-8"))
FILES = [FILE, DUELS, COUNTERFACTUAL]
PAGES = [page for path in FILES for page in json.loads(path.read_text(encoding="utf-8"))["pages"]]


def experiment_of(vector):
    return msgspec.convert({**vector["experiment"], "id": "0", "created": 0}, Experiment)


def arguments(vector):
    request = vector["request"]
    return {**request, "pinned": {int(at): item for at, item in request.get("pinned", {}).items()}}


def from_library(vector):
    experiment, request = experiment_of(vector), arguments(vector)
    rankings, arm = request.pop("rankings"), request.pop("arm", None)
    search = Search(**{**request, "unit": str(request["unit"])})
    if assignment := assign(experiment, search.unit, arm):
        served = serve(experiment, assignment, search, rankings)
        page = [served.mix.items, served.mix.teams, served.mix.rivals, served.impression, served.reason]
    else:
        items = unmixed(rankings[experiment.rankers[0]], search)
        page = [items, [None] * len(items), items, None, "not_enrolled"]
    page[0], page[2] = list(map(str, page[0])), list(map(str, page[2]))
    return {**vector, **dict(zip(["items", "teams", "rivals", "impression", "reason"], page))}


def from_port(path):
    if not shutil.which("node"):
        pytest.skip("Node.js is not installed")
    return json.loads(subprocess.check_output(["node", FILE.with_name("port.mjs"), path]))


def test_points():
    assert [point(v["purpose"], v["salt"], v["unit"]) for v in VECTORS["points"]] == [
        v["point"] for v in VECTORS["points"]
    ]


def test_coins():
    for vector in VECTORS["coins"]:
        flipping, picking = SeededCoins(vector["seed"].encode()), SeededCoins(vector["seed"].encode())
        assert "".join(str(flipping.flip()) for _ in range(130)) == vector["flips"]
        assert [picking.pick([1] * n) for n in range(1, 13)] == vector["picks"]


def test_assignments():
    for vector in VECTORS["assignments"]:
        assigned = [assign(experiment_of(vector), unit) for unit in vector["units"]]
        assert [one and [one.arm, one.challenger] for one in assigned] == vector["assigned"]


def test_pages_from_the_library():
    assert list(map(from_library, PAGES)) == PAGES


def test_pages_from_the_client_and_the_service(service, tmp_path):
    with httpx.Client(base_url=service.url) as http:
        for definition in {v["experiment"]["name"]: v["experiment"] for v in PAGES}.values():
            http.post("/v1/experiments", json={"design": "multileave"} | definition).raise_for_status()
        with interleave.Client(service.url, strict=True, spool=tmp_path, start_timeout=10) as client:
            for vector in PAGES:
                name = vector["experiment"]["name"]
                answer = http.post(f"/v1/experiments/{name}/mix", json=vector["request"]).raise_for_status().json()
                page = client.mix(name, **arguments(vector))
                assert (page.items, page.impression, page.reason) == (
                    answer["items"],
                    answer["impression"],
                    answer["reason"],
                )
                assert list(map(str, page.items)) == vector["items"]
                assert (page.impression, page.reason) == (vector["impression"], vector["reason"])
            assert client.flush()


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_port_gives_the_vectors(path):
    assert from_port(path) == json.loads(path.read_text(encoding="utf-8"))


def test_the_port_agrees_on_random_pages(tmp_path):
    chance, pages = random.Random(0), []
    for seed in range(400):
        rankers = list("ABCD"[: chance.choice([2, 2, 2, 3, 4])])
        design = chance.choice(["duels", "multileave"])
        paired = len(rankers) == 2 or design == "duels"
        method = chance.choice(["team_draft", "balanced", "competitive_pairs", "counterfactual"][: 4 if paired else 1])
        request = {
            "unit": "u",
            "query": "",
            "seed": str(seed),
            "rankings": {ranker: chance.choices("abcdefg", k=chance.randrange(10)) for ranker in rankers},
            "offset": chance.choice([0, 0, 1, 3]),
            "length": chance.choice([None, 1, 3, 4, 8]),
            "exclude": chance.choice([[], [], ["a"]]),
            "pinned": chance.choice([{}, {}, {"2": "b"}, {"1": "a", "6": "z"}]),
        }
        experiment = {"name": "x", "rankers": rankers, "method": method, "design": design, "salt": "s"}
        pages.append({"experiment": experiment, "request": request})
    path = tmp_path / "random.json"
    path.write_text(json.dumps({"points": [], "coins": [], "assignments": [], "pages": pages}))
    assert from_port(path)["pages"] == list(map(from_library, pages))
