import re

import numpy as np
import pytest
from report_pages import read_captions
from samples import get_reference_path, make_grating, save_image

import glancelab as gl
from glancelab.plots.studies import count_significant_words


@pytest.mark.slow
def test_the_study_runs_on_the_public_sets_class_names(tmp_path):
    names = ["MITcoast", "MITforest", "MITmountain", "MITopencountry", "PARoffice", "store"]
    for class_index, name in enumerate(names):
        for index in range(6):
            save_image(
                tmp_path / "data" / name / f"{index}.png",
                make_grating(35 * class_index, [class_index, index]),
            )
    settings = {"train": 3, "sizes": 1, "themes": 5, "words": 25}
    findings = gl.reproduce(
        "scenes", data=tmp_path / "data", quick=True, settings=settings, report=tmp_path / "a.html"
    )
    rows = {row["measure"]: row for row in findings.to_dict()["rows"]}
    assert "30 images of 5 classes" in findings.summary
    assert rows["Table 15.1: grid, sift"]["published"] == 0.652
    assert rows["Table 15.1: grid, sift"]["verdict"] == "another protocol"
    assert rows["Four natural categories"]["measured"] > 0.9
    assert rows["Indoor or outdoor: log-power, ROC area"]["measured"] > 0.9
    captions = read_captions(tmp_path / "a.html")
    assert [re.split(r":|\.$", caption)[0] for caption in captions] == [
        "Table 15.1",
        *(f"Figure 15.{number}" for number in ("7b", "4a", "4b", "8a", "8b", "8c")),
        "The codebook",
        *(f"Figure 15.{number}" for number in ("2", "5", "6", "7a")),
    ]


def test_significant_words_hold_nine_tenths_of_the_weight():
    assert count_significant_words(np.array([0.05, 0.6, 0.1, 0.25])) == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("data", "model", "train", "min_accuracy"),
    [
        ("scenes13", "fisher", 100, 0.88),
        ("scenes13", "words", 100, 0.82),
        ("scenes13", "themes", 100, 0.63),
        ("caltech101", "fisher", 15, 0.62),
    ],
)
def test_accuracy_on_real_images_exceeds_its_floor(data, model, train, min_accuracy):
    assert (
        gl.evaluate(get_reference_path(data), model, train=train, repeats=1).results[0].accuracy
        > min_accuracy
    )
