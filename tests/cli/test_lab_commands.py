import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import run_command, run_json_command

EXAMPLES = Path(__file__).parents[2] / "docs" / "examples"
pytestmark = pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")


@pytest.mark.slow
def test_the_commands_lead_from_images_to_a_comparison(image_directory, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    design = run_json_command("new", "masked-choice", "--images", image_directory, "-o", "a.toml")
    people = run_json_command(
        *["run", "a.toml", "--observer", "simulated", "--set", "people=6", "-o", "people.csv"]
    )
    assert people["rows"] == 6 * design["trials"]
    assert (
        run_json_command(*["run", "a.toml", "--observer", "spectrum", "-o", "model.csv"])[
            "accuracy"
        ]
        > 0.8
    )
    assert "Accuracy" in run_command("analyze", "people.csv", "--by", "duration_ms").stdout
    assert "spectrum" in run_command("compare", "people.csv", "model.csv", "--draws", 100).stdout
    assert "People needed" in run_command("plan", "a.toml", "--report", "plan.html").stdout
    reports = {
        name: Path(f"{name}.html").read_text("utf-8") for name in ("analysis", "comparison", "plan")
    }
    assert "Found 6 observers" in reports["analysis"]
    assert "<td>spectrum</td>" in reports["comparison"]
    assert "People needed" in reports["plan"]
    refused = run_command("export", "a.toml", "-o", "data")
    assert refused.exit_code == 2 and "nobody has answered" in refused.stderr


@pytest.mark.slow
def test_the_example_paradigm_recovers_its_threshold(tmp_path):
    shutil.copy(EXAMPLES / "which_side.py", tmp_path)

    def run_python(*line):
        return subprocess.check_output([sys.executable, *line], cwd=tmp_path, text=True)

    assert float(run_python("which_side.py").split()[-3]) == pytest.approx(0.04, rel=0.25)
    command = Path(sys.executable).with_name("glancelab")
    assert "30 trials" in run_python(command, "new", "which_side:WhichSide", "-o", "b.toml")
