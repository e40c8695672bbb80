"""The static export, in real jsPsych."""

import shutil
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from browsers import PHONE, play_session, wait_for_state
from designs import write_experiment
from samples import write_gratings

import glancelab as gl
from glancelab.experiments.trials import count_frames

pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.fixture(scope="module")
def site_url(tmp_path_factory):
    if not (npm := shutil.which("npm")):
        pytest.skip("needs npm, to fetch jsPsych")
    directory = tmp_path_factory.mktemp("jspsych")
    site = directory / "site"
    images = write_gratings(directory / "gratings", 8)
    text = {"language": "de", "debrief": "Es ging um Gitter."}
    gl.export(write_experiment(directory, "masked-choice", images, text=text), site, jspsych=True)
    subprocess.run([npm, "install", "--no-audit", "--ignore-scripts"], cwd=site, check=True)
    handler = partial(SimpleHTTPRequestHandler, directory=site)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as http_server:
        threading.Thread(target=http_server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{http_server.server_port}/?order=1"
        http_server.shutdown()


def test_the_export_runs_to_the_debriefing_and_downloads_the_data(open_page, site_url, tmp_path):
    page = open_page(site_url)
    with page.expect_download() as download:
        play_session(page, "jspsych")
    assert "Es ging um Gitter.Bitte senden Sie" in page.text_content(".sheet")
    assert page.locator("code").count() == 0
    download.value.save_as(tmp_path / "data.json")
    trials = gl.read_trials(tmp_path / "data.json")
    assert len(trials) == 13
    assert (trials["correct"] == (trials["response"] == trials["truth"])).all()
    planned_frames = [count_frames(duration, 60) for duration in trials["duration_ms"]]
    assert trials["achieved_frames"].tolist() == planned_frames


def test_the_export_refuses_an_unsuitable_device(open_page, site_url):
    page = open_page(site_url, **PHONE)
    assert wait_for_state(page, "page", "over") == "over"
    assert "Computer mit Tastatur" in page.inner_text(".sheet")


def test_the_export_confirms_refused_consent(open_page, site_url):
    page = open_page(site_url)
    page.click("text=Ich stimme nicht zu")
    wait_for_state(page, "over")
    assert "Es wurde nichts gespeichert" in page.inner_text(".sheet")


def test_an_adaptive_design_is_not_exported(tmp_path):
    with pytest.raises(gl.GlancelabError, match="adapts"):
        gl.export(write_experiment(tmp_path, "dual-task"), tmp_path / "site", jspsych=True)
