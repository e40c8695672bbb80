"""The working directory and names of the docstring examples."""

import pytest
from samples import write_gratings

import glancelab as gl


@pytest.fixture(autouse=True)
def prepare_doctest(request):
    """Run each example with `gl`, in an empty directory that holds the image set `photos`."""
    if isinstance(request.node, pytest.DoctestItem):
        directory = request.getfixturevalue("tmp_path")
        monkeypatch = request.getfixturevalue("monkeypatch")
        monkeypatch.chdir(directory)
        monkeypatch.setenv("GLANCELAB_CACHE", str(directory / ".cache"))
        write_gratings(directory / "photos", 8)
        request.getfixturevalue("doctest_namespace")["gl"] = gl
