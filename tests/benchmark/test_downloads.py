"""Downloads, from a server on this machine."""

import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from command_line import run_command
from PIL import Image
from samples import DATA

import glancelab as gl
from glancelab.benchmark.datasets import addresses
from glancelab.benchmark.datasets.registry import load_data_set
from glancelab.compute.cache import get_cache_directory
from glancelab.data.downloads import DownloadError, download_archive, download_file

GEIRHOS_ARCHIVE = "/rgeirhos/texture-vs-shape/archive/ccd0c01d42c0a8a834e90ec141e7f24fa915dc23.zip"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requested_paths.append(self.path)
        contents = self.server.files.get(self.path.rpartition("/")[2])
        if contents is None:
            self.send_error(404)
            return
        self.send_response(200)
        if self.server.extra_length is not None:
            self.send_header("Content-Length", str(len(contents) + self.server.extra_length))
        self.end_headers()
        self.wfile.write(contents)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Serve `files` by name, in place of every real service."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files = {}
        server.requested_paths = []
        server.extra_length = 0
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("GITHUB", "GITHUB_FILES", "OPENNEURO"):
            monkeypatch.setattr(addresses, name, server.url)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def make_archive(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in files.items():
            archive.writestr(name, contents)
    return buffer.getvalue()


def encode_image():
    buffer = io.BytesIO()
    Image.new("L", (8, 8)).save(buffer, "png")
    return buffer.getvalue()


def list_downloads():
    paths = (get_cache_directory() / "datasets").rglob("*")
    return sorted(path.name for path in paths if path.suffix != ".lock")


def serve_edges(server):
    server.files[GEIRHOS_ARCHIVE.rpartition("/")[2]] = make_archive(
        {
            "root/raw-data/edge-experiment/edge_subject-01_session_1.csv": (
                "subj,rt,object_response,category,imagename\nsubject-01,1,cat,cat,01_cat1.png\n"
            ),
            "root/stimuli/edges/cat/cat1.png": encode_image(),
            "root/code/unused.py": "",
        }
    )


def test_a_source_is_downloaded_once_from_its_pinned_commit(server):
    serve_edges(server)
    for _ in range(2):
        assert load_data_set("edges").stimuli["stimulus"].tolist() == ["cat1.png"]
    assert server.requested_paths == [GEIRHOS_ARCHIVE]
    assert "unused.py" not in list_downloads()


def test_a_partial_download_leaves_nothing_and_can_be_repeated(server):
    serve_edges(server)
    server.extra_length = 100
    result = run_command("benchmark", "--model", "spectrum", "--dataset", "edges")
    message = result.stderr.splitlines()[-1]
    assert result.exit_code == 2
    assert server.url + GEIRHOS_ARCHIVE in message and "--data" in message
    assert not list_downloads()
    server.extra_length = 0
    assert len(load_data_set("edges").trials) == 1


def test_animals_needs_all_photographs_and_drops_the_copied_session(server):
    events = (
        "onset\tduration\ttrial_type\tresponse_time\tstim_file\tvalue\n"
        "1\tn/a\tstimulus\t400\t1.jpg\tanimal_target\n"
        "3\tn/a\tstimulus\tn/a\t2.jpg\tanimal_distractor\n"
    )
    name = "root/sub-002/ses-{0}/eeg/sub-002_ses-{0}_task-gonogo_run-1_events.tsv"
    server.files["1.2.0.zip"] = make_archive({name.format(index): events for index in (1, 2)})
    server.files["stimuli:1.jpg"] = encode_image()
    with pytest.raises(gl.GlancelabError, match=r"1\.2\.0/files/stimuli:2\.jpg \(Not Found\)"):
        load_data_set("animals")
    assert not list_downloads()
    server.files["stimuli:2.jpg"] = encode_image()
    data = load_data_set("animals")
    assert (len(data.trials), len(data.stimuli)) == (2, 2)


def test_a_file_with_another_checksum_is_refused(server):
    server.files["all_runs.zip"] = make_archive({"a": "b"})
    with pytest.raises(gl.GlancelabError, match="checksum is wrong"):
        load_data_set("omniglot")
    assert not list_downloads()


@pytest.mark.skipif(not (DATA / "people").is_dir(), reason="needs the published human data")
@pytest.mark.parametrize(("name", "source"), [("omniglot", "omniglot"), ("similarity", "mur2013")])
def test_the_published_files_have_the_pinned_checksums(server, name, source):
    server.files = {path.name: path.read_bytes() for path in (DATA / "people" / source).iterdir()}
    assert len(load_data_set(name).stimuli) > 90


@pytest.mark.parametrize("name", ["root/../../a.png", "/a.png", "root/..\\a.png", "root/C:a.png"])
def test_an_archive_cannot_write_outside_its_directory(server, tmp_path, name):
    server.files["a.zip"] = make_archive({"root/valid.png": "x", name: "x"})
    directory = tmp_path / "a" / "b"
    directory.mkdir(parents=True)
    with pytest.raises(DownloadError, match="outside"):
        download_archive(f"{server.url}/a.zip", directory, ["**/*.png"])
    assert not list(tmp_path.rglob("*.png"))


@pytest.mark.parametrize("extra_length", [0, None])
def test_a_download_above_the_limit_is_refused_with_or_without_a_length(
    server, tmp_path, extra_length
):
    server.files["a"] = bytes(2000)
    server.extra_length = extra_length
    with pytest.raises(DownloadError, match="limit of 1,000 bytes"):
        download_file(f"{server.url}/a", tmp_path / "a", max_bytes=1000)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [(make_archive({"root/a.png": bytes(10_000)}), "exceed"), (b"<html>", "not a zip")],
    ids=["large", "damaged"],
)
def test_a_large_or_damaged_archive_is_not_extracted(server, tmp_path, contents, cause):
    server.files["a.zip"] = contents
    with pytest.raises(DownloadError, match=cause):
        download_archive(f"{server.url}/a.zip", tmp_path, ["*.png"], max_bytes=1000)
    assert not list(tmp_path.iterdir())
