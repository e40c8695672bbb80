"""`--set` reads each value as its field's type requires."""

import tomllib

import pytest
from command_line import run_command

from glancelab.cli.settings import get_model_classes, parse_grid, parse_settings
from glancelab.stimuli.registry import get_stimulus_class


def test_text_settings_of_an_experiment_stay_text(image_directory, tmp_path):
    settings = {
        "mask": "none",
        "title": "007",
        "display.calibration": "None",
        "text.instructions": "Look, then press 1,2",
        "text.debrief": "true",
        "display.pixels": "128",
    }
    options = [word for pair in settings.items() for word in ("--set", "=".join(pair))]
    result = run_command(
        "new", "masked-choice", "--images", image_directory, "-o", tmp_path / "a.toml", *options
    )
    assert result.exit_code == 0, result.stderr
    values = tomllib.loads((tmp_path / "a.toml").read_text("utf-8"))
    assert values["design"]["mask"] == "none"
    assert values["title"] == "007"
    assert values["display"]["calibration"] == "none"
    assert values["display"]["pixels"] == 128
    assert values["text"]["instructions"] == "Look, then press 1,2"
    assert values["text"]["debrief"] == "true"


@pytest.mark.parametrize(
    ("pair", "expected"),
    [
        ("pooling=none", "none"),
        ("deep.framing=none", "none"),
        ("revision=none", None),
        ("revision=1234567", "1234567"),
        ("network=weights/a,b", "weights/a,b"),
        ("random_state=7", 7),
    ],
)
def test_a_model_setting_follows_its_annotation(pair, expected):
    assert list(parse_settings([pair], get_model_classes("deep")).values()) == [expected]


def test_none_is_text_in_a_grid_and_for_a_stimulus():
    grid = parse_grid(["pooling=mean,none", "random_state=1,2"], get_model_classes("deep"))
    assert grid == {"pooling": ["mean", "none"], "random_state": [1, 2]}
    assert parse_settings(["texture=none"], [get_stimulus_class("embryos")]) == {"texture": "none"}
