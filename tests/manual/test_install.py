"""A wheel and a git URL, each in a clean environment, away from the checkout."""

import os
import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_a_clean_install_runs_the_demo_and_serves(tmp_path, route):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    pip, package = [scripts / "pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if route == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-compile", "--only-binary=:all:", package], check=True)
    subprocess.run([scripts / "glancelab", "demo"], cwd=tmp_path, check=True)
    assert (tmp_path / "glancelab-demo" / "report.html").exists()

    (experiment,) = (tmp_path / "glancelab-demo").glob("*.toml")
    line = [scripts / "glancelab", "serve", experiment, "--port", "0"]
    with subprocess.Popen(line, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = next(m[0] for text in server.stdout if (m := re.search(r"http://\S+", text)))
            assert "<script" in httpx.get(address, trust_env=False).text
        finally:
            server.kill()
