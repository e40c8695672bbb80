import pytest

import glancelab as gl


def write_events(root, *lines, subject="01", task="faces"):
    path = root / f"sub-{subject}/ses-a/func/sub-{subject}_ses-a_task-{task}_run-2_events.tsv"
    path.parent.mkdir(parents=True)
    path.write_text("\n".join(lines).replace(" ", "\t"))
    return path


def test_a_data_set_gives_only_its_trials(tmp_path):
    header = "onset duration trial_type response_time accuracy"
    rows = ["0 1 fixation n/a n/a", "1 1 face 40 1", "2 1 face n/a n/a"]
    write_events(tmp_path, header, *rows)
    write_events(tmp_path, header, "1 1 face 60 0", subject="02")
    write_events(tmp_path / "derivatives", header, "1 1 face 70 1", subject="03")
    (tmp_path / "dataset_description.json").write_text("{}")
    (tmp_path / "participants.tsv").write_text("participant_id\taccuracy\nsub-01\t1\n")
    (tmp_path / "task-faces_events.json").write_text('{"response_time": {"Units": "ms"}}')
    (tmp_path / "task-other_events.json").write_text('{"response_time": {"Units": "s"}}')
    trials = gl.read_trials(tmp_path)
    assert trials["observer"].tolist() == ["sub-01", "sub-01", "sub-02"]
    assert trials["correct"].tolist() == [True, False, False]
    assert trials["rt"].fillna(0).tolist() == [0.04, 0, 0.06]
    assert trials.loc[0, ["session", "block", "task"]].tolist() == ["a", 2, "faces"]


def test_go_no_go_is_scored_by_the_presence_of_a_response(tmp_path):
    path = write_events(
        tmp_path,
        "onset duration trial_type response_time value",
        "1 n/a stimulus 400 animal_target",
        "1.4 n/a response n/a correct",
        "2 n/a stimulus n/a animal_target",
        "3 n/a stimulus n/a animal_distractor",
        "4 n/a stimulus 300 animal_distractor",
        "4.3 n/a response n/a incorrect",
        task="gonogo",
    )
    trials = gl.read_trials(path)
    assert trials["correct"].tolist() == [True, False, True, False]
    assert trials["rt"].dropna().tolist() == [0.4, 0.3]
    assert set(trials["condition"]) == {"animal"}


def test_response_events_score_the_preceding_stimulus(tmp_path):
    path = write_events(
        tmp_path,
        "onset duration trial_type response_time value",
        "1 n/a stimulus n/a face",
        "1.4 n/a response 0.4 correct",
        "2 n/a stimulus n/a house",
        "3 n/a stimulus n/a house",
        "3.6 n/a response 0.6 incorrect",
    )
    trials = gl.read_trials(path)
    assert trials["correct"].tolist() == [True, False, False]
    assert trials["rt"].mean() == pytest.approx(0.5)


def test_labels_hold_scores_and_a_control_task_has_none(tmp_path):
    labels = ["Correct_Task", "Incorrect_Task", "No_Response_Task", "No_Response_Control", "rest"]
    rows = [f"{onset} 1 {label}" for onset, label in enumerate(labels)]
    trials = gl.read_trials(write_events(tmp_path, "onset duration trial_type", *rows))
    assert trials["correct"].tolist() == [True, False, False]
