"""Experiments as code: `interleave apply` and the commands beside it."""

import json
from contextlib import closing

import pytest

import interleave
from interleave.admin.definitions import as_toml
from interleave.experiment.changes import CHANGEABLE, Patch
from interleave.experiment.definition import Definition
from interleave_service.store import experiments, open_store
from tests.commands import run_command


@pytest.fixture
def write(tmp_path, name):
    def write(text):
        (tmp_path / "experiments.toml").write_text(text.replace("NAME", name))
        return tmp_path / "experiments.toml"

    return write


ONE = '[[experiments]]\nname = "NAME"\nrankers = ["old", "new"]\n'
OTHER = ONE.replace("NAME", "NAME-2")


def actions(outcomes):
    return [each.action for each in outcomes]


def test_the_commands_from_a_file_to_deletion(admin, name, write, shared_service):
    def run(*words, status=0):
        return run_command(*words, "--url", shared_service.url, status=status)

    file = write(ONE + 'owner = "NAME"\ntraffic = 0.1\nmetrics = [{event = "click", window = "1h"}]')
    assert f"+ {name}: would be created" in run("apply", file, "--dry-run")
    assert admin.list(owner=name) == []
    assert run("apply", file) == f"+ {name}: created\n"
    write(file.read_text().replace("0.1", "0.5"))
    assert run("apply", file) == f"~ {name}: updated\n    traffic: from 0.1 to 0.5\n"
    assert run("pause", name) == f"{name} is paused.\n"
    assert run("apply", file) == f"= {name}: unchanged (paused)\n"
    assert run("list", "--owner", name).splitlines()[1].split()[:3] == [name, "paused", "50%"]
    assert run("resume", name) == f"{name} is running.\n"
    assert json.loads(run("show", name, "--json"))["state"] == "running"
    assert admin.get(name).salt not in (shown := run("show", name))
    assert actions(admin.apply(write(shown))) == ["unchanged"]
    run("delete", name, "--yes")
    assert name in run("show", name, status=2)


def test_tables_by_name_and_windows_files_read_alike(admin, name, write):
    file = write(ONE + 'description = "naïve"\n')
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert actions(admin.apply(file)) == ["created"]
    assert actions(admin.apply(write('[experiments.NAME]\nrankers = ["old", "new"]\ndescription = "naïve"'))) == [
        "unchanged"
    ]
    file.write_bytes((ONE + 'description = "naïve"').encode("cp1252"))
    with pytest.raises(interleave.InputError, match=r"line 4.*UTF-8"):
        admin.apply(file)


@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (OTHER + "traffic = 10%", "line 8"),
        (OTHER + "trafic = 0.1", "-2': .*trafic"),
        (OTHER + "traffic = 10", "traffic"),
        (OTHER + "metrics = [{cap = nan}]", r"metrics\[0\].cap"),
        (OTHER + 'method = "toss"', "-2': unknown method"),
        (OTHER + 'offline = ["nDCH@10"]', "nDCH"),
        (OTHER + 'method = "balanced"\ncredit = "team"', "credit rule"),
        (OTHER + 'layer = "NAME"\n' + ONE.replace("NAME", "NAME-3") + 'layer = "NAME"', "-3': the layer"),
        (ONE.replace("NAME", "two words"), "letters, digits"),
        (ONE, "given to 2 experiments"),
        ('[[experiments]]\nrankers = ["a", "b"]', "experiment 2: .*name"),
        ("[[experiment]]", r"`experiment` .*\[\[experiments\]\]"),
    ],
)
def test_one_bad_entry_is_named_and_nothing_changes(admin, write, rest, cause):
    admin.apply(write(ONE))
    before = admin.list()
    for dry_run in (True, False):
        with pytest.raises(interleave.InputError, match=cause):
            admin.apply(write(ONE + "traffic = 0.5\n" + rest), dry_run=dry_run)
    assert admin.list() == before


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"rankers": ["new", "old"]}, "different comparisons"),
        ({"credit": "paired"}, "error rate"),
        ({"alpha": 0.1}, "from 0.05 to 0.1: .*error rate"),
        ({"metrics": [{"event": "order"}, {}]}, "first metric decides"),
        ({"arms": {"mixed": 1, "old": 1}}, "units would move"),
        ({"salt": "other"}, "`salt` cannot change: units"),
    ],
)
def test_a_change_that_would_void_the_result_is_refused_with_the_reason(admin, name, fields, reason):
    before = admin.create(name, ["old", "new"])
    with pytest.raises(interleave.InputError, match=reason):
        admin.apply([{"name": name, "rankers": ["old", "new"], "traffic": 0.5} | fields])
    with pytest.raises(interleave.InputError, match=reason):
        admin.update(name, traffic=0.5, **fields)
    assert admin.get(name) == before


def test_only_fields_of_a_definition_and_its_state_may_change():
    assert set(CHANGEABLE) - set(Definition.__struct_fields__) == {"state", "rollout"}


def test_applying_never_undoes_an_automatic_pause(admin, name, write, shared_service):
    file = write(ONE + 'auto_pause = true\nstate = "running"')
    admin.apply(file)
    with closing(open_store(shared_service.store)) as store:
        experiments.change(store, name, Patch(state="paused", auto_pause=False), "Paused automatically: new failed.")
    [outcome] = admin.apply(file)
    assert (outcome.action, outcome.state, outcome.note) == ("unchanged", "paused", "Paused automatically: new failed.")
    admin.update(name, state="running")
    assert actions(admin.apply(file)) == ["unchanged"]  # armed again, it would pause at once


def test_applying_never_undoes_a_planned_end(admin, name, write, shared_service):
    file = write(ONE + 'state = "running"\nend = {days = 14, wait = "2h"}')
    admin.apply(file)
    with closing(open_store(shared_service.store)) as store:
        experiments.end(store, admin.get(name), 1.7e9)
    assert [(each.action, each.state) for each in admin.apply(file)] == [("unchanged", "stopped")]
    assert actions(admin.apply(write(as_toml(admin.get(name))))) == ["unchanged"]
    with pytest.raises(interleave.InputError, match="`end` cannot change"):
        admin.apply(write(ONE + "end = {days = 21}"))


def test_applying_never_brings_back_a_retired_ranker(admin, name, write, shared_service):
    file = write(ONE.replace('"new"', '"new", "newer"'))
    admin.apply(file)
    with closing(open_store(shared_service.store)) as store:
        experiments.LISTING.edit(store, lambda listing: listing.find(name).retired.append("new"))
    assert actions(admin.apply(file)) == ["unchanged"]
    assert admin.update(name, retired=[], owner="ann").retired == ["new"]


def test_one_file_can_hand_a_layer_to_a_successor(admin, name, write):
    admin.apply(write(ONE + 'layer = "NAME"'))
    file = write(OTHER + 'layer = "NAME"\n' + ONE + 'layer = "NAME"\nstate = "stopped"')
    assert actions(admin.apply(file)) == ["created", "updated"]
    assert actions(admin.apply(file)) == ["unchanged"] * 2
    assert admin.get(f"{name}-2").reserved == [(0, 1)]
