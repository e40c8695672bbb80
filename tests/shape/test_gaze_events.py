import numpy as np
import pandas as pd
import pytest
from command_line import run_json_command
from samples import get_reference_path
from shape_samples import simulate_gaze

import glancelab as gl
from glancelab.shape import detect_fixations, read_gaze
from glancelab.studies.fixations import compute_coder_agreement

BINOCULAR_ASC = """MSG 1 DISPLAY_COORDS 0 0 999 799
 12 calibration line
START 100 LEFT RIGHT SAMPLES EVENTS
SAMPLES GAZE LEFT RIGHT RATE 2000.00
100 490 400 9 510 400 9 .....
100 . . 0 510 400 9 .....
101 . . 0 . . 0 .....
101 530 420 9 550 420 9 .....
EFIX L 100 101 2 1 1 1
END 102 SAMPLES EVENTS RES 40 20
"""


@pytest.mark.parametrize("rate_hz", [30, 50, 60, 120, 250, 500, 1000, 2000])
def test_fixations_are_detected_at_any_rate(rng, rate_hz):
    fixations = detect_fixations(*simulate_gaze(rate_hz, rng))
    np.testing.assert_allclose(fixations["x"], [0, 5, -3, 8], atol=0.05)
    tolerance = max(0.04, 2 / rate_hz)
    np.testing.assert_allclose(fixations["start"], 7 + 0.4 * np.arange(4), atol=tolerance)


@pytest.mark.parametrize("is_dropped", [False, True])
def test_blinks_and_gaps_are_never_in_a_fixation(rng, is_dropped):
    seconds, x, y = simulate_gaze(250, rng, (1, 1))
    x[(seconds > 7.3) & (seconds < 7.45)] = np.nan
    is_present = ~(np.isnan(x) & is_dropped)
    fixations = detect_fixations(seconds[is_present], x[is_present], y[is_present])
    assert len(fixations) == 2
    assert fixations["end"][0] <= 7.3
    assert fixations["start"][1] >= 7.45


def test_no_valid_sample_gives_no_fixation(rng):
    seconds, x, y = simulate_gaze(250, rng)
    assert detect_fixations(seconds, x * np.nan, y).empty
    assert detect_fixations([], [], []).empty


def test_pixels_are_converted_once_the_geometry_is_given(rng, tmp_path):
    seconds, x, y = simulate_gaze(120, rng)
    path = tmp_path / "a.csv"
    samples = pd.DataFrame({"Time": 1000 * seconds, "X": 500 + 30 * x, "Y": 400 + 30 * y})
    samples.to_csv(path, sep=";", decimal=",", index=False)
    with pytest.raises(gl.GlancelabError, match="screen's geometry"):
        gl.gaze(path)
    options = ["--set", "pixels_per_degree=30", "--set", "screen_px=1000,800"]
    rows = run_json_command("gaze", path, *options, "-o", tmp_path / "out")["tables"]["fixations"]
    assert [round(row["x"]) for row in rows] == [0, 5, -3, 8]
    assert rows[0]["start"] == pytest.approx(seconds[0])


def test_two_eyes_at_2000_hz_are_averaged(tmp_path):
    (tmp_path / "a.ASC").write_text(BINOCULAR_ASC)
    (recording,) = read_gaze(tmp_path / "a.ASC")
    np.testing.assert_allclose(recording.seconds, [0.1, 0.1005, 0.101, 0.1015])
    np.testing.assert_allclose(recording.degrees, [[0, 0], [0, 0], [np.nan] * 2, [1, 1]])


@pytest.mark.parametrize(
    ("name", "expected_totals"), [("mono500", [1834, 12, 8]), ("monoRemote250", [5129, 4, 0])]
)
def test_eyelink_recordings_have_the_trackers_counts(name, expected_totals):
    table = gl.gaze(get_reference_path("gaze") / "eyelink" / f"{name}.asc")["recordings"]
    assert len(table) == 4
    totals = table[["samples", "tracker_fixations", "tracker_saccades"]].sum()
    assert totals.tolist() == expected_totals


def test_detected_fixations_agree_with_human_coders():
    rows = gl.reproduce("fixations", data=get_reference_path("gaze").parent, quick=True).rows
    baseline_kappas, detector_kappas = np.reshape([row.measured for row in rows[-5:-1]], (2, 2))
    assert detector_kappas.mean() > 0.83
    assert detector_kappas == pytest.approx(baseline_kappas, abs=0.01)
    rows = compute_coder_agreement(sorted((get_reference_path("gaze") / "lund2013").glob("*.csv")))
    assert [round(row.measured, 2) for row in rows] == [0.86, 0.80, 0.89, 0.84, 0.87]
