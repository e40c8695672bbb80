"""What the manual tells a reader to type."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from glancelab.studies.built_in_images import write_demo_images

DOCS = Path(__file__).parents[2] / "docs"


def run_python(directory, *arguments):
    process = subprocess.run(
        [sys.executable, *arguments], cwd=directory, capture_output=True, text=True
    )
    assert process.returncode == 0, f"{arguments}\n{process.stderr}"
    return process.stdout


@pytest.mark.parametrize("script", sorted((DOCS / "examples").glob("*.py")), ids=lambda p: p.name)
@pytest.mark.slow
def test_examples_run_from_any_directory(tmp_path, script):
    assert run_python(tmp_path, script)


@pytest.mark.parametrize("page", sorted((DOCS / "tutorials").glob("*.md")), ids=lambda p: p.stem)
@pytest.mark.slow
def test_a_tutorial_writes_the_reports_that_it_names(tmp_path, page):
    # The demo has a test of its own, and a server waits for people.
    write_demo_images(tmp_path / "glancelab-demo" / "images")
    text = page.read_text("utf-8")
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            run_python(tmp_path, "-c", code)
            continue
        for words in map(shlex.split, code.splitlines()):
            if words[1] not in ("demo", "serve"):
                run_python(tmp_path, "-m", *words)
    reports = set(re.findall(r"`([\w/-]+\.html)`", text))
    assert reports and all((tmp_path / name).exists() for name in reports)


@pytest.mark.slow
def test_the_notebook_runs_to_its_conclusion(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    cells = json.loads((DOCS / "teaching.ipynb").read_text("utf-8"))["cells"]
    code = "\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code")
    assert "configural, turned: 100%" in run_python(tmp_path, "-c", code)
