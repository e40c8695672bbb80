import dataclasses
import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from samples import make_grating, save_image

import glancelab as gl
from glancelab.data.named_sets import NAMED_SETS


@pytest.fixture
def serve_archive(tmp_path, monkeypatch):
    """Yield a function that serves a directory as a zip on loopback, as a named set."""
    monkeypatch.setenv("GLANCELAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def register_archive(name, directory, checksum=None):
        archive = Path(shutil.make_archive(tmp_path / name, "zip", directory))
        changes = {
            "url": f"http://127.0.0.1:{server.server_port}/{archive.name}",
            "checksum": f"sha256:{checksum or hashlib.sha256(archive.read_bytes()).hexdigest()}",
        }
        monkeypatch.setitem(NAMED_SETS, name, dataclasses.replace(NAMED_SETS[name], **changes))
        return archive

    yield register_archive
    server.shutdown()
    server.server_close()


def test_scenes_are_downloaded_once(tmp_path, serve_archive):
    for seed, label in enumerate(["MITcoast", "store"]):
        save_image(tmp_path / "source" / label / "image_0001.jpg", make_grating(0, seed))
    archive = serve_archive("scenes15", tmp_path / "source")
    assert gl.read_image_set("scenes15").labels.tolist() == ["MITcoast", "store"]
    archive.unlink()
    assert len(gl.read_image_set("scenes15")) == 2


def test_caltech_excludes_background_and_mirrored_leopards(tmp_path, serve_archive):
    names = ["Leopards/image_0100", "Leopards/image_0101", "ant/image_0101", "BACKGROUND_Google/a"]
    for seed, name in enumerate(names):
        save_image(
            tmp_path / "inner" / "101_ObjectCategories" / f"{name}.jpg", make_grating(0, seed)
        )
    inner_archive = tmp_path / "outer" / "caltech-101" / "101_ObjectCategories"
    shutil.make_archive(inner_archive, "gztar", tmp_path / "inner")
    serve_archive("caltech101", tmp_path / "outer")
    assert gl.read_image_set("caltech101").labels.tolist() == ["ant", "Leopards"]


def test_a_wrong_checksum_or_a_missing_file_leaves_nothing(
    tmp_path, image_directory, serve_archive
):
    archive = serve_archive("scenes15", image_directory, "0" * 64)
    with pytest.raises(gl.GlancelabError, match="checksum is wrong"):
        gl.read_image_set("scenes15")
    archive.unlink()
    with pytest.raises(gl.GlancelabError, match="Cannot fetch scenes15"):
        gl.read_image_set("scenes15")
    assert not [path for path in (tmp_path / "cache" / "datasets").iterdir() if path.is_dir()]
