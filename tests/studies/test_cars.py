import numpy as np
import pytest
from report_pages import read_captions
from samples import save_image

import glancelab as gl

# The (row, column) of the car in each test scene.
CAR_POSITIONS = [(10, 12), (24, 30)]


def make_background(rng, shape):
    return rng.integers(100, 156, shape, np.uint8)


def draw_car(pixels, row, column):
    """Draw a body, a cabin and two wheels in the 100×40 window at (`row`, `column`)."""
    window = pixels[row : row + 40, column : column + 100]
    window[16:30, 6:94] = 240
    window[5:16, 30:70] = 240
    window[26:37, 18:32] = 10
    window[26:37, 68:82] = 10
    return pixels


def write_car_set(directory):
    """Write training crops and test scenes in the layout of the UIUC car set."""
    rng = np.random.default_rng(0)
    for index in range(6):
        car = draw_car(make_background(rng, (40, 100)), 0, 0)
        save_image(directory / f"train/car/{index}.png", car)
        save_image(directory / f"train/background/{index}.png", make_background(rng, (40, 100)))
    lines = []
    for index, (row, column) in enumerate(CAR_POSITIONS):
        scene = draw_car(make_background(rng, (70, 140)), row, column)
        save_image(directory / f"test/test-{index}.png", scene)
        lines.append(f"{index}: ({row},{column})\n")
    (directory / "trueLocations.txt").write_text("".join(lines))
    return directory


def test_the_study_finds_generated_cars_and_reports_each_scene(tmp_path):
    report = tmp_path / "cars.html"
    findings = gl.reproduce("cars", data=write_car_set(tmp_path / "cars"), report=report, jobs=1)
    assert [(row.measure, row.published, row.measured) for row in findings.rows] == [
        ("Recall at equal error, 2 cars as they are: detector", None, 1),
        ("Recall at equal error, 2 cars rescaled by 0.8 to 2.2: detector", None, 1),
        ("Recall at equal error, 2 cars as they are: without mining", None, 1),
        ("Recall at equal error, 2 cars rescaled by 0.8 to 2.2: without mining", None, 1),
    ]
    assert findings.rows[0].verdict == ""
    assert "2 test scenes" in findings.summary
    assert {"test-0.png", "test-1.png"} <= set(read_captions(report))


def test_the_study_names_the_files_that_it_needs():
    with pytest.raises(gl.GlancelabError, match=r"cars needs .*trueLocations\.txt"):
        gl.reproduce("cars")
