"""Serving behind nginx, with HTTPS and under a path prefix, on loopback."""

import shutil
import socket
import ssl
import subprocess
import time
from types import SimpleNamespace

import httpx
import pytest
from browsers import find_chromium, launch_browser, open_page, play_session, wait_for_state
from designs import write_experiment
from playwright.sync_api import sync_playwright

import glancelab as gl
from glancelab.lab import middleware
from glancelab.lab.limits import RateLimiter

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
OPENSSL = shutil.which("openssl")
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {
        listen 127.0.0.1:%d ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        location /study/ {
            proxy_pass http://127.0.0.1:%d/;
            proxy_set_header X-Forwarded-For $remote_addr;
        }
    }
}
"""
pytestmark = [
    pytest.mark.skipif(not (NGINX and OPENSSL), reason="needs nginx and openssl"),
    pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning"),
]


def find_free_ports():
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]


def wait_until_listening(process, port):
    while process.poll() is None:
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.02)
    raise AssertionError(f"nginx exited with status {process.returncode}.")


@pytest.fixture
def proxy(tmp_path):
    proxy_port, lab_port = find_free_ports()
    certificate_options = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=lab "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
    )
    subprocess.run([OPENSSL, *certificate_options.split()], cwd=tmp_path, check=True)
    (tmp_path / "nginx.conf").write_text(NGINX_CONFIG % (proxy_port, lab_port))
    with subprocess.Popen([NGINX, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            wait_until_listening(process, proxy_port)
            yield SimpleNamespace(
                url=f"https://127.0.0.1:{proxy_port}/study/",
                lab_port=lab_port,
                ssl_context=ssl.create_default_context(cafile=tmp_path / "certificate.pem"),
            )
        finally:
            process.terminate()


@pytest.fixture
def path(tmp_path, image_directory):
    settings = {"images_a_class": 1, "blocks__practice": 0, "display__full_screen": False}
    return write_experiment(tmp_path, "masked-choice", image_directory, **settings)


def test_the_rate_limit_applies_to_each_visitor_and_not_to_the_proxy(proxy, path, monkeypatch):
    monkeypatch.setattr(middleware, "RateLimiter", lambda **limits: RateLimiter(0.001, 1))

    def list_status_codes(local_address):
        transport = httpx.HTTPTransport(verify=proxy.ssl_context, local_address=local_address)
        with httpx.Client(transport=transport, trust_env=False) as http:
            return [http.post(f"{proxy.url}api/join", json={}).status_code for _ in range(3)]

    with gl.serve(path, port=proxy.lab_port):
        assert list_status_codes("127.0.0.2")[::2] == [200, 429]
        assert list_status_codes("127.0.0.3")[0] == 200


@pytest.mark.slow
@pytest.mark.skipif(not find_chromium(), reason="needs chromium on PATH, or GLANCELAB_CHROMIUM")
def test_a_session_behind_the_proxy_survives_a_restart(proxy, path):
    with sync_playwright() as playwright:
        browser = launch_browser(playwright)
        with gl.serve(path, port=proxy.lab_port):
            page = open_page(browser, proxy.url, ignore_https_errors=True)
            play_session(page, until=lambda state: state == "choice")
        with page.expect_response(lambda response: response.status == 502):
            page.keyboard.press("j")
        wait_for_state(page, "offline")
        with gl.serve(path, port=proxy.lab_port) as server:
            play_session(page)
            assert page.text_content("h1") == "Finished"
            page.goto(f"{proxy.url}researcher?token={server.lab.researcher_token}")
            page.wait_for_selector("td:text('finished')")
            links = page.eval_on_selector_all("a", "links => links.map(link => link.href)")
            download_url = next(link for link in links if "trials.csv" in link)
            download = httpx.get(download_url, verify=proxy.ssl_context, trust_env=False)
    assert all(link.startswith(proxy.url) for link in links)
    assert len(download.text.splitlines()) == 4
    assert gl.read_trials(path)["trial"].tolist() == [1, 2, 3]
