from contextlib import closing

import pytest

from interleave.experiment.definition import define
from interleave_service.store import experiments, open_store
from tests.calls import RANKINGS, connect

FILES = {
    "judgments": b"query,item,grade\nshoes,#N/A,1\nshoes,a,2\n",
    "catalog": b"item,category\n#N/A,hats\na,shoes\n",
}


@pytest.mark.parametrize("kind", FILES)
def test_a_stored_upload_that_is_refused_today_becomes_a_note(service, command, tmp_path, kind):
    with closing(open_store(service.store)) as store:
        experiment, _ = experiments.create(store, define(name="search", rankers=list(RANKINGS)))
        experiments.upload(store, experiment, kind, FILES[kind])
    with connect(service) as http:
        path = "/v1/experiments/search"
        assert http.put(f"{path}/{kind}", content=FILES[kind]).status_code == 422
        http.post(f"{path}/mix", json={"unit": "u", "query": "shoes", "rankings": RANKINGS}).raise_for_status()
        report = http.get(f"{path}/report").raise_for_status().json()
        note = report["offline"]["notes"][0]
        assert report["counts"]["impressions"] == 1 and f"{kind} file is left out" in note and "#N/A" in note
        assert f"{kind} file is left out" in http.get("/experiments/search").text
    command("export", "search", tmp_path / "export", "--url", service.url)
    assert (tmp_path / "export" / kind).read_bytes() == FILES[kind]
    assert f"{kind} file is left out" in command("analyze", tmp_path / "export", "--json")
