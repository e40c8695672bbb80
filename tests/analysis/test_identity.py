import shutil
import unicodedata
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from samples import get_reference_path

import glancelab as gl
from glancelab.analysis.identity import TrialSource, merge_sources


def make_trials(observer, seed, count=40, **columns):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "observer": observer,
            "trial": np.arange(1, count + 1),
            "correct": rng.random(count) < 0.7,
            "rt": rng.uniform(0.3, 0.9, count).round(3),
        }
    ).assign(**columns)


def make_answers(observer, seed, **columns):
    stimuli = [f"image{index}.png" for index in range(40)]
    return make_trials(observer, seed, stimulus=stimuli, **columns).drop(columns=["trial", "rt"])


def make_people():
    tables = [make_answers(f"p{seed}", seed, observer_kind="person") for seed in range(3)]
    return pd.concat(tables, ignore_index=True)


def write_files(directory, tables):
    for name, table in tables.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        table.to_csv(directory / name, index=False)
    return [directory / name for name in tables]


@pytest.fixture
def read_tables(tmp_path):
    return lambda tables: gl.read_trials(write_files(tmp_path, tables))


def count_rows(trials):
    return trials["observer"].value_counts().to_dict()


@pytest.mark.parametrize("column", ["condition", "task", "truth", "stimulus", "difficulty"])
@pytest.mark.parametrize(
    "spelling", ["TRÈS NET", unicodedata.normalize("NFD", "très net"), "très\u00a0 net"]
)
def test_spellings_in_different_files_are_one_label(read_tables, column, spelling):
    first = make_trials("p1", 1, 50, **{column: "très net"})
    trials = read_tables({"a.csv": first, "b.csv": make_trials("p2", 2, **{column: spelling})})
    assert set(trials[column]) == {"très net"}


def test_responses_and_choices_take_the_spelling_of_truth():
    first = make_trials("p1", 1, 50, truth="cat", response="cat", choices="cat|dog")
    second = make_trials("p2", 2, truth="Cat", response="CAT", choices="Cat|dog")
    trials = gl.read_trials([first, second])
    assert set(trials["truth"]) == set(trials["response"]) == {"cat"}
    assert set(trials["choices"]) == {"cat|dog"}


def test_letters_that_one_file_distinguishes_stay_apart(read_tables):
    letters = pd.DataFrame({"observer": "p1", "truth": list("aAaA"), "response": list("aAAa")})
    capitals = pd.DataFrame({"observer": "p2", "truth": ["A"], "response": ["A"]})
    trials = read_tables({"a.csv": letters, "b.csv": capitals})
    assert trials["truth"].tolist() == list("aAaAA")
    assert trials["correct"].tolist() == [True, True, False, False, True]


def test_a_possible_typing_error_in_one_table_is_refused():
    with pytest.raises(gl.GlancelabError, match="DataFrame 1: in condition, 'Easy' and 'easy'"):
        gl.read_trials(make_trials("p1", 1, condition=["Easy", "easy"] * 20))


def test_numbers_in_a_table_equal_their_text_in_a_file(tmp_path):
    paths = write_files(tmp_path, {"a.csv": make_trials(7, 1, session=1, condition=2)})
    trials = gl.read_trials([*paths, make_trials(7, 2, session=2, condition=2.0)])
    assert count_rows(trials) == {"7": 80}
    assert set(trials["condition"]) == {"2"}


def merge_stimuli(*stimulus_lists, truths=None):
    sources = []
    for index, stimuli in enumerate(stimulus_lists):
        columns = {"observer": f"p{index}", "stimulus": stimuli, "truth": truths, "correct": True}
        sources.append(TrialSource(pd.DataFrame(columns)))
    merged = merge_sources(sources)
    trials = merged.trials.sort_values("observer", kind="stable")
    return pd.factorize(trials["stimulus"])[0].tolist(), merged.notes


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        (["/data/cat/c1.png", "/data/dog/d1.png"], ["c1.png", "d1.png"], [0, 1, 0, 1]),
        (
            ["C:\\data\\cat\\1.png", "C:\\data\\dog\\1.png"],
            ["dog/1.png", "cat/1.png"],
            [0, 1, 1, 0],
        ),
        (
            ["C:\\a\\cat\\1.png", "C:\\a\\dog\\1.png"],
            ["/b/cat/1.png", "/b/dog/1.png"],
            [0, 1, 0, 1],
        ),
        (["/home/ann/set/1.png"], ["/Users/bob/set/1.png"], [0, 0]),
        (["images/Cat.PNG"], ["./cat.png"], [0, 0]),
        (["x/a.png", "x/A.png"], ["A.png", "a.png"], [0, 1, 1, 0]),
        (["cat/1.png"], ["dog/1.png"], [0, 1]),
        (["/data/intact/cat/1.png"], ["/data/negative/cat/1.png"], [0, 1]),
        (["cat/1.png", "dog/1.png"], ["1.png"], [0, 1, 2]),
        (["1.png", "inverted/1.png"], ["1.png"], [0, 1, 0]),
        (["1/2"], ["2"], [0, 1]),
        (["cat1", "dog1"], ["/data/dog1.jpg", "cat1.png"], [0, 1, 1, 0]),
        (["cat1"], ["cat1.png", "cat1.jpg"], [0, 1, 2]),
        (["cat", "cat.png"], ["cat"], [0, 1, 0]),
        (["1"], ["cat/1.png", "dog/1.png"], [0, 1, 2]),
    ],
)
def test_paths_match_only_where_they_name_one_file(first, second, expected):
    assert merge_stimuli(first, second)[0] == expected


def test_truth_selects_among_files_with_one_name():
    stimulus_lists = ["cat/1.png", "dog/1.png"], ["1.png", "1.png"]
    assert merge_stimuli(*stimulus_lists, truths=["cat", "dog"])[0] == [0, 1, 0, 1]
    assert "fit files in several directories" in merge_stimuli(*stimulus_lists)[1][0]


def test_models_with_one_name_are_scored_separately(tmp_path):
    models = {
        "a.csv": make_answers("net", 10, observer_kind="model"),
        "b.csv": make_answers("net", 11, observer_kind="model"),
    }
    result = gl.compare([make_people(), *write_files(tmp_path, models)], draws=100)
    accuracy = result["accuracy"].set_index("group")["accuracy"]
    assert accuracy["net (a)"] == pytest.approx(models["a.csv"]["correct"].mean())
    assert accuracy["net (b)"] == pytest.approx(models["b.csv"]["correct"].mean())


def test_one_models_answers_to_different_stimuli_stay_together(read_tables):
    answers = make_answers("net", 10, observer_kind="model")
    assert count_rows(read_tables({"a.csv": answers[:15], "b.csv": answers[15:]})) == {"net": 40}


def test_a_person_and_a_model_with_one_id_are_two_observers():
    tables = [
        make_answers("x", 1, observer_kind="person"),
        make_answers("x", 2, observer_kind="model"),
    ]
    assert count_rows(gl.read_trials(tables)) == {"x (person)": 40, "x (model)": 40}


@pytest.mark.parametrize(
    ("observer", "file_name", "expected"),
    [
        ("ResNet-50", "a.csv", "model"),
        ("google/vit-base-patch16-224", "a.csv", "model"),
        ("ours", "my_model.csv", "model"),
        ("p01", "model.csv", "person"),
        ("Dino", "a.csv", "person"),
        ("Annette", "a.csv", "person"),
    ],
)
def test_observer_kind_is_inferred_from_clear_names(read_tables, observer, file_name, expected):
    assert set(read_tables({file_name: make_answers(observer, 1)})["observer_kind"]) == {expected}


@pytest.mark.parametrize("columns", [{}, {"rt": 0.01}])
def test_compare_refuses_an_observer_who_may_be_its_model(columns):
    with pytest.raises(gl.GlancelabError, match=r"DataFrame 2: the observer 'ours'.*observer_kind"):
        gl.compare([make_people(), make_answers("ours", 9).assign(**columns)], draws=100)


def test_compare_says_when_there_is_no_model():
    assert any(
        "No observer is a model" in note for note in gl.compare(make_people(), draws=100).notes
    )


@pytest.mark.parametrize(
    ("names", "first", "second"),
    [
        (("site-a.csv", "site-b.csv"), {}, {}),
        (("lab1/p001.csv", "lab2/p001.csv"), {}, {}),
        (("a.csv", "b.csv"), {"site": "Oslo"}, {"site": "Rome"}),
        (("a.csv", "b.csv"), {"experiment": "edges"}, {"experiment": "noise"}),
        (("a.csv", "b.csv"), {"session": 1}, {"session": 1}),
        (("a.csv", "b.csv"), {"session": 1, "condition": "a"}, {"session": 1, "condition": "b"}),
        (("a.csv", "b.csv"), {"age": 22, "condition": "a"}, {"age": 67, "condition": "b"}),
        (("day1.csv", "day2.csv"), {"paradigm": "gist"}, {"paradigm": "gist"}),
    ],
)
def test_one_id_at_two_sites_is_two_people(read_tables, names, first, second):
    tables = make_trials("p001", 1, **first), make_trials("p001", 2, **second)
    trials = read_tables(dict(zip(names, tables, strict=True)))
    assert list(count_rows(trials).values()) == [40, 40]


@pytest.mark.parametrize(
    ("names", "first", "second"),
    [
        (("p001_session1.csv", "p001_session2.csv"), {}, {}),
        (("day1/all.csv", "day2/all.csv"), {}, {}),
        (("pretest.csv", "posttest.csv"), {}, {}),
        (("p001_2026-01-05.csv", "p001_2026-01-12.csv"), {"session": 1}, {"session": 1}),
        (("a.csv", "b.csv"), {"session": 1}, {"session": 2}),
        (("a.csv", "b.csv"), {"block": 1}, {"block": 2}),
        (("p001_easy.csv", "p001_hard.csv"), {"condition": "easy"}, {"condition": "hard"}),
        (
            ("p001_easy.csv", "p001_hard.csv"),
            {"condition": "easy", "session": 1},
            {"condition": "hard", "session": 1},
        ),
        (("p001_2025.csv", "p001_2026.csv"), {"age": 7}, {"age": 8}),
        (("a.csv", "b.csv"), {}, {"trial": np.arange(41, 81)}),
        (("a.csv", "b.csv"), {"session": 1}, {"session": 2, "observer": "P001"}),
    ],
)
def test_one_persons_files_stay_one_person(read_tables, names, first, second):
    tables = make_trials("p001", 1).assign(**first), make_trials("p001", 2).assign(**second)
    trials = read_tables(dict(zip(names, tables, strict=True)))
    assert list(count_rows(trials).values()) == [80]


def test_two_sites_with_two_sessions_each_are_two_people(read_tables):
    names = [f"site-{site}/p001_day{day}.csv" for site in "ab" for day in (1, 2)]
    trials = read_tables({name: make_trials("p001", seed) for seed, name in enumerate(names)})
    assert count_rows(trials) == {"p001 (site-a)": 80, "p001 (site-b)": 80}


def test_an_id_that_may_be_one_person_or_two_is_refused(read_tables):
    with pytest.raises(gl.GlancelabError, match=r"one person or two\. Add a column session"):
        read_tables({"oslo.csv": make_trials("p001", 1), "rome.csv": make_trials("p001", 2)})


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["p1_block1.csv", "p1_block2.csv", "p2_block1.csv"], {"p1": 80, "p2": 40}),
        (["ann/day1.csv", "ann/day2.csv", "bob/day1.csv"], {"ann": 80, "bob": 40}),
        (["p1_2026-03-01.csv", "p1_2026-03-02.csv", "p2_2026-03-01.csv"], {"p1": 80, "p2": 40}),
        (["a/p1_1.csv", "a/p1_2.csv", "b/p1_1.csv"], {"a/p1": 80, "b/p1": 40}),
        (["data_1.csv", "data_2.csv"], {"data_1": 40, "data_2": 40}),
        (["x_2026-03-01.csv", "x_2026-03-02.csv"], {"x_2026-03-01": 40, "x_2026-03-02": 40}),
        (["ann_s1.csv", "bob_s1.csv"], {"ann_s1": 40, "bob_s1": 40}),
        (["ann/data.csv", "bob/data.csv"], {"ann/data": 40, "bob/data": 40}),
        (["sub-01_task-a_run-1_events.csv", "sub-01_task-b_run-1_events.csv"], {"sub-01": 80}),
    ],
)
def test_files_without_ids_are_named_by_their_paths(read_tables, names, expected):
    tables = {
        name: make_trials("", seed).drop(columns="observer") for seed, name in enumerate(names)
    }
    assert count_rows(read_tables(tables)) == expected


def test_condition_files_without_ids_are_joined_by_their_participant_token(read_tables):
    tables = {
        f"{observer}_{condition}.csv": make_trials("", seed, condition=condition)
        for seed, (observer, condition) in enumerate(product(["p1", "p2"], ["easy", "hard"]))
    }
    tables = {name: table.drop(columns="observer") for name, table in tables.items()}
    assert count_rows(read_tables(tables)) == {"p1": 80, "p2": 80}


@pytest.mark.parametrize("column", ["condition", "stimulus"])
@pytest.mark.parametrize("names", [("patients.csv", "controls.csv"), ("a/p1.csv", "b/p1.csv")])
def test_disjoint_designs_alone_do_not_join_people(read_tables, names, column):
    tables = {
        name: make_trials("p1", seed, **{column: f"level{seed}"}) for seed, name in enumerate(names)
    }
    with pytest.raises(gl.GlancelabError, match="one person or two"):
        read_tables(tables)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"site": "A"}, {"site": "B"}, {"p1 (site A)": 40, "p1 (site B)": 40}),
        (
            {"group": "A", "session": 1},
            {"group": "B", "session": 1},
            {"p1 (group A)": 40, "p1 (group B)": 40},
        ),
        ({"site": "A", "session": 1}, {"site": "B", "session": 2}, {"p1": 80}),
        ({"group": "A"}, {"group": "B", "trial": np.arange(41, 81)}, {"p1": 80}),
    ],
)
def test_a_repeated_trial_number_separates_people_in_one_table(first, second, expected):
    table = pd.concat([make_trials("p1", 1, **first), make_trials("p1", 2, **second)])
    assert count_rows(gl.read_trials(table)) == expected


@pytest.mark.parametrize(("column", "dropped_columns"), [("group", []), ("site", ["trial"])])
def test_an_ambiguous_person_column_in_one_table_is_refused(column, dropped_columns):
    table = pd.concat([make_trials("p1", seed, **{column: "AB"[seed]}) for seed in range(2)])
    with pytest.raises(gl.GlancelabError, match=f"several values of {column}"):
        gl.read_trials(table.drop(columns=dropped_columns))


def test_files_named_after_one_id_are_not_split_by_a_repeated_session(read_tables):
    names = ["p1_easy.csv", "p1_hard.csv"]
    with pytest.raises(gl.GlancelabError, match="one person or two"):
        read_tables({name: make_trials("p1", seed, session=1) for seed, name in enumerate(names)})


def test_the_gender_of_stimuli_does_not_separate_people():
    assert count_rows(gl.read_trials(make_answers("p1", 1, gender=["f", "m"] * 20))) == {"p1": 40}


def make_model_runs(column):
    runs = [make_answers("resnet50", seed).assign(**{column: seed}) for seed in range(2)]
    return pd.concat([run.assign(trial=np.arange(1, 41)) for run in runs])


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ("seed", {"resnet50 (seed 0)": 40, "resnet50 (seed 1)": 40}),
        ("session", {"resnet50": 80}),
        ("train", {"resnet50": 80}),
        ("noise", {"resnet50": 80}),
    ],
)
def test_seeds_separate_models_in_one_table_and_factors_do_not(column, expected):
    assert count_rows(gl.read_trials(make_model_runs(column))) == expected


def test_conflicting_answers_of_one_model_are_refused():
    table = make_model_runs("seed").drop(columns="seed").assign(logit=np.linspace(0, 1, 80))
    with pytest.raises(gl.GlancelabError, match="different answers to the same trial"):
        gl.read_trials(table)


def test_session_files_that_name_nobody_are_refused(read_tables):
    tables = {f"data/session{n}.csv": make_trials("", n).drop(columns="observer") for n in (1, 2)}
    with pytest.raises(gl.GlancelabError, match="Add a column observer"):
        read_tables(tables)


@pytest.mark.parametrize("dropped_columns", [[], ["rt"], ["trial"]])
def test_an_earlier_copy_adds_no_trials(read_tables, dropped_columns):
    later = pd.concat([make_trials(f"p{seed}", seed) for seed in range(3)])
    later = later.drop(columns=dropped_columns)
    trials = read_tables({"earlier.csv": later[:60], "later.csv": later})
    assert count_rows(trials) == {"p0": 40, "p1": 40, "p2": 40}
    assert "Left out 60 rows" in trials.attrs["notes"][-1]


def test_overlapping_copies_give_their_union(read_tables):
    complete = make_trials("p1", 1, 60)
    trials = read_tables({"a.csv": complete[:30], "b.csv": complete[15:45], "c.csv": complete[30:]})
    assert sorted(trials["trial"]) == list(range(1, 61))
    assert count_rows(trials) == {"p1": 60}


def test_a_copy_with_other_ids_and_columns_adds_no_trials(read_tables):
    original = make_trials("5f2a", 1, age=30)
    export = original.assign(observer="p001").drop(columns="age")[:30]
    assert count_rows(read_tables({"raw.csv": original, "export.csv": export})) == {"5f2a": 40}


def test_two_versions_with_different_values_are_refused(read_tables):
    original = make_trials("p1", 1)
    edited = original.assign(correct=original["correct"] ^ (original["trial"] == 3))
    with pytest.raises(gl.GlancelabError, match="different values in 1 row"):
        read_tables({"a.csv": original, "b.csv": edited})


def test_repeated_trials_stay(read_tables):
    perfect = make_answers("p1", 1).assign(correct=True)
    tables = {"p1_day1.csv": pd.concat([perfect, perfect]), "p1_day2.csv": perfect}
    tables["p2_day1.csv"] = perfect.assign(observer="p2")
    assert count_rows(read_tables(tables)) == {"p1": 120, "p2": 40}


@pytest.mark.parametrize("dropped_columns", [[], ["trial"], ["trial", "stimulus"], ["trial", "rt"]])
def test_rows_that_coincide_by_chance_are_not_copies(read_tables, dropped_columns):
    tables = {}
    for seed in range(12):
        count = 20 + 60 * seed
        trials = make_trials(f"p{seed % 4}", seed, count, stimulus=["go", "stop"] * (count // 2))
        trials["rt"] = trials["rt"].round(1 + seed % 2).where(trials["stimulus"] == "go")
        tables[f"p{seed % 4}_day{seed // 4}.csv"] = trials.drop(columns=dropped_columns)
    assert len(read_tables(tables)) == sum(map(len, tables.values()))


@pytest.mark.filterwarnings("ignore::glancelab.errors.GlancelabWarning")
@pytest.mark.parametrize("paradigm", ["masked-choice", "gist", "dual-task"])
def test_an_experiment_with_its_export_is_counted_once(tmp_path, paradigm):
    stored = Path(__file__).parents[1] / "stored" / "lab"
    experiment = shutil.copytree(stored, tmp_path / "lab") / f"{paradigm}.toml"
    exported = gl.export(experiment, tmp_path / "export")
    trials = gl.read_trials([tmp_path / "export", experiment])
    assert count_rows(trials) == count_rows(exported)


def test_inputs_are_not_modified():
    tables = [make_trials("p1", 1, condition="a b"), make_trials("p2", 2, condition="A  b")]
    copies = [table.copy() for table in tables]
    gl.read_trials(tables)
    for table, copy in zip(tables, copies, strict=True):
        pd.testing.assert_frame_equal(table, copy)


def test_published_subjects_are_numbered_within_their_experiment():
    trials = gl.read_trials(get_reference_path("geirhos"))
    observer_counts = trials.groupby("observer_kind")["observer"].nunique()
    assert observer_counts.to_dict() == {"model": 6, "person": 20}


def test_published_byte_copies_are_counted_once():
    directory = get_reference_path("people") / "delorme2004" / "sub-006"
    columns = {"truth": "value", "stimulus": "stim_file", "rt_ms": "response_time"}
    trials = gl.read_trials(directory, columns)
    # The second session copies the first, and run 13 is a real repetition of run 1's images.
    originals = directory.glob("ses-01/*/*.tsv")
    expected = sum(len(gl.read_trials(path, columns)) for path in originals)
    assert count_rows(trials) == {"sub-006": expected}
