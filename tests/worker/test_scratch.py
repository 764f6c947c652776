"""Temporary files of killed processes."""

import os
import subprocess
import sys
import tempfile
from contextlib import closing

import pytest

from interleave_service.launch import ServiceProcess
from interleave_service.worker.scratch import Scratch, clear_abandoned
from tests.calls import Trial, connect
from tests.servers import wait_until

KILLED = """
import os
from interleave_service.worker.scratch import Scratch
scratch = Scratch()
(scratch.path / "records").write_text("ann")
os.kill(os.getpid(), 9)
"""


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder


def leave_one(folder):
    subprocess.run([sys.executable, "-c", KILLED])
    assert list(folder.rglob("records"))


def test_only_abandoned_folders_are_cleared(temporary):
    (temporary / "interleave-of-another-kind").mkdir()
    with closing(Scratch()) as live:
        leave_one(temporary)
        clear_abandoned()
        assert set(os.listdir(temporary)) == {live.path.name, "interleave-of-another-kind"}
        assert live.path.stat().st_mode & 0o777 == 0o700
    assert not live.path.exists()


def test_a_start_and_an_erasure_clear_them_and_a_download_leaves_nothing(temporary, tmp_path):
    leave_one(temporary)
    with ServiceProcess(str(tmp_path / "store.db")) as service, connect(service) as http:
        wait_until(lambda: not list(temporary.rglob("records")), 10)
        trial = Trial(http)
        trial.mix("ann")
        with http.stream("GET", f"{trial.path}/export") as download:
            assert not list(temporary.rglob("export*"))
            assert len(download.read()) == int(download.headers["content-length"]) > 0
        leave_one(temporary)
        http.delete("/v1/units/ann").raise_for_status()
        assert not list(temporary.rglob("records"))
