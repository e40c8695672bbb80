import gzip
import json

import numpy as np
import pandas as pd
import pytest
from command_line import run_json_command

import glancelab as gl
from glancelab.shape import read_gaze

SCALE = {"screen_px": (1920, 1080), "pixels_per_degree": 40}
TARGETS = np.array([(-10, 0), (0, -5), (10, 2.5)])
SECONDS = np.arange(150) / 100
DEGREES = np.repeat(TARGETS, 50, axis=0)
X, Y = (40 * DEGREES + (960, 540)).T
IS_VALID = (np.arange(150) < 20) | (np.arange(150) >= 25)
EXPECTED = np.where(IS_VALID[:, None], DEGREES, np.nan)
# Invalid samples hold a plausible position, so only their flag can reveal them.
FLAGGED_X = np.where(IS_VALID, X, 300)

TABLES = {
    "Tobii Pro Lab": {
        "Recording timestamp [μs]": 1e6 * SECONDS,
        "Gaze point X [DACS px]": FLAGGED_X,
        "Gaze point Y [DACS px]": Y,
        "Validity left": np.where(IS_VALID, "Valid", "Invalid"),
        "Validity right": "Invalid",
    },
    "Tobii Studio": {
        "RecordingTimestamp": 1e3 * SECONDS,
        "GazePointX (MCSpx)": 5,
        "GazePointY (MCSpx)": 5,
        "GazePointLeftX (ADCSpx)": FLAGGED_X,
        "GazePointLeftY (ADCSpx)": Y,
        "ValidityLeft": np.where(IS_VALID, 0, 4),
    },
    "Pupil Labs Core": {
        "gaze_timestamp": SECONDS,
        "confidence": np.where(IS_VALID, 0.9, 0.3),
        "norm_pos_x": FLAGGED_X / 1920,
        "norm_pos_y": 1 - Y / 1080,
    },
    "Pupil Labs Neon": {
        "timestamp [ns]": 1e9 * SECONDS,
        "gaze x [px]": 5,
        "gaze y [px]": 5,
        "worn": 1.0,
        "blink id": np.where(IS_VALID, np.nan, 1),
        "azimuth [deg]": DEGREES[:, 0],
        "elevation [deg]": -DEGREES[:, 1],
    },
    "Gazepoint": {
        "TIME(2020/01/01 12:00:00.000)": SECONDS,
        "TIMETICK(f=10000000)": 1e7 * SECONDS,
        "BPOGX": FLAGGED_X / 1920,
        "BPOGY": Y / 1080,
        "BPOGV": IS_VALID.astype(int),
    },
    "SMI": {
        "RecordingTime [ms]": 1e3 * SECONDS,
        "Category Group": "Eye",
        "Point of Regard Right X [px]": np.where(IS_VALID, X.astype(int).astype(str), "-"),
        "Point of Regard Right Y [px]": Y,
    },
    "EyeLink Data Viewer": {
        "TIMESTAMP": 1e3 * SECONDS,
        "LEFT_GAZE_X": ".",
        "LEFT_GAZE_Y": ".",
        "RIGHT_GAZE_X": FLAGGED_X,
        "RIGHT_GAZE_Y": Y,
        "RIGHT_IN_BLINK": (~IS_VALID).astype(int),
    },
}


def write_table(path, columns, **options):
    pd.DataFrame(columns).to_csv(path, index=False, **options)
    return path


def compute_degrees(screen_cm, distance_cm):
    centimetres = 40 * DEGREES * np.divide(screen_cm, (1920, 1080))
    return np.degrees(np.arctan2(centimetres, distance_cm))


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("options", [{"sep": "\t"}, {"sep": ";", "decimal": ","}])
def test_each_format_gives_the_same_samples(tmp_path, name, options):
    path = write_table(tmp_path / "a.txt", TABLES[name], **options)
    (recording,) = read_gaze(path, **SCALE)
    np.testing.assert_allclose(recording.seconds, SECONDS, atol=1e-9)
    np.testing.assert_allclose(recording.degrees, EXPECTED, atol=1e-9)
    reading = gl.gaze(path, settings=SCALE).reading
    assert (reading.format, reading.rates_hz, reading.lost_count) == (name, [100], 5)


def test_tobii_separates_participants_and_derives_their_geometry(tmp_path):
    samples = pd.DataFrame(
        {
            "Recording timestamp": 1e3 * SECONDS,
            "Sensor": "Eye Tracker",
            "Participant name": "a",
            "Recording resolution height": 1080,
            "Recording resolution width": 1920,
            "Gaze point left X": X,
            "Gaze point left Y": Y,
            "Gaze point left X (DACSmm)": X / 4,
            "Eye position left Z (DACSmm)": 600,
        }
    )
    second = samples.assign(**{"Participant name": "b", "Eye position left Z (DACSmm)": 700})
    table = pd.concat([samples, samples[-2:].assign(Sensor="Mouse"), second])
    path = write_table(tmp_path / "a.tsv", table, sep="\t")
    for recording, distance_cm in zip(read_gaze(path), (60, 70), strict=True):
        np.testing.assert_allclose(recording.degrees, compute_degrees((48, 27), distance_cm))
    assert gl.gaze(path).reading.dropped_rows == {"event or other sensor": 2}


def test_smi_geometry_applies_unless_a_setting_overrides_it(tmp_path):
    lines = [
        "## Calibration Area:\t1920\t1080",
        "## Stimulus Dimension [mm]:\t480\t270",
        "## Head Distance [mm]:\t700",
        "Time\tType\tTrial\tL POR X [px]\tL POR Y [px]\tR POR X [px]\tR POR Y [px]",
        "0\tMSG\t1\t# Message: a.png",
    ]
    for index, (x, y) in enumerate(zip(X, Y, strict=True)):
        left = f"{x - 4}\t{y}" if IS_VALID[index] else "0.00\t0.00"
        lines.append(f"{index * 10_000}\tSMP\t1\t{left}\t{x + 4}\t{y}")
    path = tmp_path / "a.txt"
    path.write_text("\n".join(lines))
    np.testing.assert_allclose(read_gaze(path)[0].degrees, compute_degrees((48, 27), 70))
    np.testing.assert_allclose(read_gaze(path, pixels_per_degree=40)[0].degrees, DEGREES)
    (left_eye,) = read_gaze(path, pixels_per_degree=40, eye="left")
    np.testing.assert_allclose(left_eye.degrees, EXPECTED - (0.1, 0))


def test_gazepoint_starts_a_recording_when_its_clock_restarts(tmp_path):
    samples = pd.DataFrame(TABLES["Gazepoint"]).assign(MEDIA_NAME="scene")
    recordings = read_gaze(write_table(tmp_path / "a.csv", pd.concat([samples] * 2)), **SCALE)
    assert [recording.name for recording in recordings] == ["media scene", "media scene (2)"]


def test_pupil_core_samples_are_sorted_by_time(tmp_path):
    samples = pd.DataFrame(TABLES["Pupil Labs Core"]).iloc[np.arange(150) ^ 1]
    (recording,) = read_gaze(write_table(tmp_path / "a.csv", samples), **SCALE)
    np.testing.assert_allclose(recording.degrees, EXPECTED, atol=1e-9)


def test_pupil_core_does_not_alternate_between_monocular_samples(tmp_path):
    first = pd.DataFrame(TABLES["Pupil Labs Core"]).assign(base_data="1.5-0")
    second = first.assign(base_data="1.5-1", gaze_timestamp=SECONDS + 1e-4, norm_pos_x=0.1)
    table = pd.concat([first, second.assign(confidence=0.7)]).sort_values("gaze_timestamp")
    (recording,) = read_gaze(write_table(tmp_path / "a.csv", table), **SCALE)
    np.testing.assert_allclose(recording.degrees, EXPECTED, atol=1e-9)


@pytest.mark.parametrize("vertical_origin", ["top", "bottom"])
def test_bids_inherits_its_sidecars(tmp_path, vertical_origin):
    path = tmp_path / "sub-1" / "beh" / "sub-1_task-a_recording-eye1_physio.tsv.gz"
    path.parent.mkdir(parents=True)
    y = Y if vertical_origin == "top" else 1080 - Y
    pd.DataFrame([1e3 * SECONDS, np.where(IS_VALID, X, np.nan), y]).T.to_csv(
        path, sep="\t", header=False, index=False, na_rep="n/a"
    )
    with pytest.raises(gl.GlancelabError, match="no sidecar"):
        read_gaze(path)
    screen = {
        "ScreenDistance": 0.6,
        "ScreenOrigin": [vertical_origin, "left"],
        "ScreenResolution": [1920, 1080],
        "ScreenSize": [0.48, 0.27],
    }
    sidecars = {
        "dataset_description.json": {},
        "task-a_physio.json": {"Columns": ["timestamp", "x_coordinate", "y_coordinate"]},
        "task-b_physio.json": {"Columns": ["cardiac"]},
        "task-a_events.json": {"StimulusPresentation": screen},
        "sub-1/beh/sub-1_task-a_recording-eye1_physio.json": {"RecordedEye": "left"},
    }
    for name, contents in sidecars.items():
        (tmp_path / name).write_text(json.dumps(contents))
    (recording,) = read_gaze(path, eye="left")
    expected = np.where(IS_VALID[:, None], compute_degrees((48, 27), 60), np.nan)
    np.testing.assert_allclose(recording.degrees, expected)
    path.write_bytes(gzip.compress(b"1\t2\t3\n" * 100)[:-9])
    with pytest.raises(gl.GlancelabError, match="not gzip"):
        read_gaze(path)


def test_asc_with_one_eye_exported_from_a_binocular_recording(tmp_path):
    lines = [
        "MSG 1 DISPLAY_COORDS 0 0 1919 1079",
        "MSG 2 TRIALID café",
        "START 0 LEFT RIGHT SAMPLES EVENTS",
        "SAMPLES GAZE RIGHT RATE 100.00",
        *(f"{10 * index} {X[index]} {Y[index]} 900.0 127.0 1.0 ..." for index in range(150)),
        "EFIX L 0 490 500 1 1 1",
        "EFIX R 0 490 500 1 1 1",
        "END 1500 SAMPLES EVENTS RES 40 40",
    ]
    path = tmp_path / "a.asc"
    path.write_text("\n".join(lines), "cp1252")
    (recording,) = read_gaze(path)
    np.testing.assert_allclose(recording.degrees, DEGREES)
    assert recording.events == {"fixations": 1, "saccades": 0}


def test_columns_read_any_table_and_the_reading_is_shown(tmp_path):
    columns = {"clock": SECONDS, "gx": FLAGGED_X, "gy": Y, "ok": IS_VALID}
    path = write_table(tmp_path / "a.csv", columns)
    with pytest.raises(gl.GlancelabError, match=r"clock, gx, gy, ok.*columns="):
        read_gaze(path)
    roles = {"time": "clock", "x": "gx", "y": "gy", "valid": "ok"}
    (recording,) = read_gaze(path, columns=roles, **SCALE)
    np.testing.assert_allclose(recording.degrees, EXPECTED)
    options = [f"--column={role}={header}" for role, header in roles.items()]
    report = tmp_path / "a.html"
    document = run_json_command(
        "gaze", path, *options, "--set=pixels_per_degree=40", "--report", report
    )
    assert document["reading"]["columns"] == roles
    assert "150 samples at 100 Hz" in report.read_text()


def test_columns_override_a_recognised_format(tmp_path):
    path = write_table(tmp_path / "a.csv", TABLES["Pupil Labs Neon"] | {"gaze y [px]": Y})
    (recording,) = read_gaze(path, columns={"x": "gaze x [px]", "y": "gaze y [px]"}, **SCALE)
    np.testing.assert_allclose(recording.degrees[:, 1], EXPECTED[:, 1])


def test_a_row_of_totals_is_not_a_recording(tmp_path):
    samples = pd.DataFrame({"trial": "1", "time": SECONDS, "x": X, "y": Y})
    samples.loc[150] = ["Total", SECONDS.sum(), X.sum(), Y.sum()]
    reading = gl.gaze(write_table(tmp_path / "a.csv", samples), settings=SCALE).reading
    assert reading.recording_count == 1
    assert reading.dropped_rows == {"only row of its recording": 1}


def test_interleaved_observers_are_separated(tmp_path):
    samples = pd.DataFrame({"time": SECONDS, "x": X, "y": Y})
    table = pd.concat([samples.assign(observer=name) for name in "ab"]).sort_values("time")
    recordings = read_gaze(write_table(tmp_path / "a.csv", table), **SCALE)
    np.testing.assert_allclose([recording.degrees for recording in recordings], [DEGREES] * 2)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"time": SECONDS, "x": X / 1920, "y": Y / 1080}, "settings={'units': 'normalized'}"),
        ({"time": np.tile(SECONDS[:75], 2), "x": X, "y": Y}, "line 77.*columns={'trial'"),
        ({"time": 25 * SECONDS, "x": X, "y": Y}, "If the rows are fixations"),
        ({"time": SECONDS, "timestamp": SECONDS, "x": X, "y": Y}, "columns={'time': 'NAME'}"),
        (TABLES["Gazepoint"], "settings={'screen_px': 'W,H'}"),
    ],
)
def test_ambiguous_tables_name_the_option_that_settles_them(tmp_path, columns, message):
    with pytest.raises(gl.GlancelabError, match=message):
        read_gaze(write_table(tmp_path / "a.csv", columns), pixels_per_degree=40)
