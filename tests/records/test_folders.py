import pytest

from interleave.records.folders import Folder


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    return Folder.at(tmp_path if request.param == "disk" else f"{request.getfixturevalue('bucket')}/a prefix")


@pytest.mark.parametrize("size", [3, 12 * 2**20])
def test_an_interrupted_write_leaves_what_was_there(folder, size):
    folder.write("old", b"kept")
    for name in ("old", "new"):
        with pytest.raises(KeyboardInterrupt), folder.create(name) as file:
            file.write(b"x" * size)
            raise KeyboardInterrupt
    assert (folder.sizes(), folder.read("old")) == ({"old": 4}, b"kept")
    folder.write("old", b"y" * size)
    assert (folder.sizes(), folder.read("old")) == ({"old": size}, b"y" * size)
