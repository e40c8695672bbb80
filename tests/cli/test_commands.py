import subprocess
import sys

import numpy as np
import pytest
from command_line import run_command, run_json_command
from PIL import Image
from samples import make_grating, save_image

import glancelab as gl
from glancelab.cli import COMMANDS
from glancelab.cli.settings import parse_value

pytestmark = pytest.mark.filterwarnings("always::glancelab.errors.GlancelabWarning")
QUICK = ("--set", "components=8", "--set", "patches=200")


def test_a_learned_model_file_labels_and_describes_new_images(image_directory, tmp_path):
    model = tmp_path / "out" / "a.glance"
    assert (
        run_json_command("learn", image_directory, "-o", model, "--shots", 3, *QUICK)["images"] == 9
    )
    new = [
        save_image(tmp_path / side / "a.png", make_grating(angle, 99))
        for side, angle in (("x", 90), ("y", 0))
    ]
    results = run_json_command("recognize", model, *new, "--top", 2, "--explain", tmp_path / "why")[
        "results"
    ]
    assert [(r["image"], r["label"]) for r in results] == [
        (str(new[0]), "upright"),
        (str(new[1]), "level"),
    ]
    assert results[0]["score"] == results[0]["top"][0]["score"] > results[0]["top"][1]["score"]
    assert [Image.open(path).format for path in (tmp_path / "why").iterdir()] == ["PNG", "PNG"]
    assert run_command("recognize", model, image_directory).stdout.count("(a training image)") == 9

    run_command("features", *new[::-1], "--model", model, "-o", tmp_path / "a.npz")
    with np.load(tmp_path / "a.npz") as saved:
        assert saved["files"].tolist() == list(map(str, new[::-1]))
        np.testing.assert_array_equal(saved["features"], gl.load(model).transform(new[::-1]))


def test_features_of_a_named_model_say_where_its_codebook_came_from(image_directory, tmp_path):
    arguments = "features", image_directory / "level", "-o", tmp_path / "a.npz", *QUICK
    assert "these very images" in run_command(*arguments).stderr
    assert run_json_command(*arguments, "--train", image_directory, "--layer", "scores")["shapes"][
        "features"
    ] == [
        8,
        3,
    ]


def test_evaluate_prints_one_document_even_if_the_users_model_prints(
    image_directory, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "chatty.py").write_text(
        "from sklearn.dummy import DummyClassifier\n"
        "def make():\n    print('hello')\n    return DummyClassifier()\n"
    )
    results = run_json_command(
        "evaluate", image_directory, "--model", "spectrum,chatty:make", "--train", "2,4"
    )["results"]
    assert [(r["model"], r["train"]) for r in results][1:3] == [("spectrum", 4), ("chatty:make", 2)]
    assert results[1]["accuracy"] == 1 and results[2]["accuracy"] == pytest.approx(1 / 3)
    assert (
        results[2]["interval"][0] < 1 / 3 < results[2]["interval"][1] and results[1]["seconds"] > 0
    )


def test_an_unreadable_image_is_refused_or_skipped_with_a_note(image_directory):
    (image_directory / "level" / "broken.png").write_text("")
    assert run_command("evaluate", image_directory, "--model", "spectrum").exit_code == 2
    assert (
        "broken.png"
        in run_json_command("evaluate", image_directory, "--model", "spectrum", "--skip-bad")[
            "notes"
        ][0]
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("evaluate empty", "holds no images"),
        ("evaluate nowhere", "no such directory"),
        ("evaluate gratings/level", "not in subdirectories"),
        ("evaluate single", "only one class"),
        ("evaluate gratings --train 8", "level has 8"),
        ("evaluate gratings --train x", "whole numbers"),
        ("evaluate gratings --train 0", "1 or more"),
        ("evaluate gratings --model wrods", "Did you mean 'words'"),
        ("evaluate gratings --set componets=3", "Did you mean 'components'"),
        ("evaluate gratings --set components", "KEY=VALUE"),
        ("evaluate gratings --group-by object", "Unknown column"),
        ("evaluate gratings --report empty", "is a directory"),
        ("evaluate gratings --test-on single", "no class 'only'"),
        ("learn gratings -o a.glance --shots 9", "needs 9 images"),
        ("recognize single/only/a.png gratings", "not a model file"),
        ("recognize gone.glance gratings", "No such file"),
        ("features gratings -o a.npz --layer c9", "Unknown layer"),
        ("features empty -o a.npz", "holds no images"),
        ("reproduce scene", "Did you mean 'scenes'"),
        ("reproduce scenes --set trian=3", "Did you mean 'train'"),
    ],
)
def test_bad_input_gets_one_line(image_directory, tmp_path, monkeypatch, line, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty").mkdir()
    save_image(tmp_path / "single" / "only" / "a.png", make_grating(0, 0))
    result = run_command(*line.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr and result.stderr.count("\n") == 1


def test_ctrl_c_while_saving_leaves_no_file(image_directory, tmp_path, monkeypatch):
    def raise_interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", raise_interrupt)
    result = run_command(
        "learn", image_directory, "--model", "spectrum", "-o", tmp_path / "out" / "a.glance"
    )
    assert result.exit_code == 130 and not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_imports_no_numeric_library(command):
    line = [sys.executable, "-X", "importtime", "-m", "glancelab", command, "--help"]
    result = subprocess.run(line, capture_output=True, text=True, check=True)
    assert f"  glancelab {command}" in result.stdout
    assert "numpy" not in result.stderr and "numba" not in result.stderr


def test_setting_values_are_parsed_by_their_form():
    texts = ["3", "1e-2", "True", "none", "16,24", "[2, 2]", "(1, 2)", "kd-tree"]
    assert list(map(parse_value, texts)) == [
        3,
        0.01,
        True,
        None,
        (16, 24),
        [2, 2],
        (1, 2),
        "kd-tree",
    ]
