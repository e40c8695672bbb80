"""A user's own data set has the folds and choices that `run` gives the same trials."""

import numpy as np
import pandas as pd
import pytest
from benchmark_samples import get_row, write_experiment
from samples import save_image

import glancelab as gl
from glancelab.benchmark.datasets.custom import make_custom_data_set
from glancelab.benchmark.task import prepare_tasks


@pytest.mark.parametrize(
    ("templates", "columns"),
    [
        (["clear/{}.png", "noisy/{}.png"], {}),
        (["{}-oven1.png", "{}-oven2.png"], {"texture": "oven"}),
    ],
)
def test_versions_of_one_photograph_share_a_fold(tmp_path, rng, templates, columns):
    rows = [
        {"photograph": f"{label}{index}", "truth": label, "template": template}
        for label in ("cat", "dog")
        for index in range(5)
        for template in templates
    ]
    for row in rows:
        row["stimulus"] = row.pop("template").format(row["photograph"])
        save_image(tmp_path / row["stimulus"], rng.integers(0, 256, (16, 16), np.uint8))
    trials = pd.DataFrame(rows).assign(observer="p1", response="cat", **columns)
    data_set = make_custom_data_set("test", gl.read_trials(trials), tmp_path)
    (task,) = prepare_tasks([(data_set, data_set.load())], seed=0)
    photographs = task.data.stimuli["stimulus"].map(trials.set_index("stimulus")["photograph"])
    assert pd.Series(task.folds).groupby(photographs).nunique().tolist() == [1] * 10


def test_choices_that_are_keys_do_not_exclude_the_correct_class(tmp_path):
    trials = write_experiment(tmp_path, 9).assign(choices="f|j")
    result = gl.benchmark("spectrum", trials=trials, stimuli=tmp_path, draws=100)
    assert get_row(result, metric="accuracy")["score"] == 1


def test_an_image_with_two_correct_responses_is_refused(tmp_path):
    trials = write_experiment(tmp_path, 3).assign(condition="first")
    first, second = trials["truth"].unique()
    swapped = trials.replace({first: second, second: first}).assign(condition="second")
    with pytest.raises(gl.GlancelabError, match=r"image\d+\.png several correct responses"):
        gl.benchmark("spectrum", trials=pd.concat([trials, swapped]), stimuli=tmp_path)
