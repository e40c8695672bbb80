"""A researcher's own list of trials."""

import numpy as np
import pytest
from designs import write_experiment
from samples import save_image, write_gratings
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import glancelab as gl
from glancelab.errors import GlancelabError
from glancelab.experiments import read_experiment
from glancelab.experiments.trials import count_frames
from glancelab.observers.simulated import iterate_planned_trials

CLEAN_LIST = """trial,image,role,onset_ms,duration_ms,x,answer,note
1,level/0.png,target,25,25,-2.5,level,a
1,slanted/0.png,mask,50,200,-2.5,,
2,upright/0.png,target,0,100,2.5,upright,b
"""
SAVED_LIST = """My list;;;;;;;

Trial;Image;Role;Onset (s);Duration (ms);X;Correct answer;Note
1;level\\0.png;Target;0,025;25;-2,5;level;a
;;;;;;;
1;slanted\\0.png;MASK;0,05;200;-2,5;NA;
2; upright\\0.png ;;;100;2,5;upright;b
"""


@pytest.fixture
def directory(tmp_path):
    return write_gratings(tmp_path / "study", 10)


def read_list(directory, text, encoding="utf-8", **settings):
    (directory / "list.csv").write_text(text, encoding)
    (directory / "trial-list.toml").unlink(missing_ok=True)
    path = write_experiment(directory, "trial-list", directory / "list.csv", **settings)
    return read_experiment(path)


def test_rows_become_layers_and_a_mask_follows_without_a_gap(directory):
    first, second = iterate_planned_trials(read_list(directory, CLEAN_LIST))
    _, target, mask = first.layers
    assert (target.content.source, target.x) == ("list/level/0.png", -2.5)
    assert sum(count_frames(time, 60) for time in target.end[len(target.start) :]) == 2
    assert mask.start == target.end
    assert first.questions[0].targets == ("target",)
    assert second.questions[0].options == ("level", "upright")
    assert second.questions[0].truth == "upright"
    assert (second.values["note"], second.values["duration_ms"]) == ("b", 100)


def test_a_list_as_a_spreadsheet_saves_it_gives_the_same_design(directory):
    expected = read_list(directory, CLEAN_LIST).get_image_digests()
    assert read_list(directory, SAVED_LIST, "utf-16").get_image_digests() == expected


def test_an_edited_list_is_another_design(directory):
    original = read_list(directory, CLEAN_LIST).get_image_digests()
    assert read_list(directory, CLEAN_LIST.replace(",100,", ",90,")).get_image_digests() != original


def test_images_are_not_cropped_and_may_be_copies(directory):
    for name in ("wide.png", "copy.png"):
        save_image(directory / name, np.tile(np.arange(200, dtype=np.uint8), (50, 1)))
    paradigm = read_list(directory, "image,answer,size\nwide.png,a,8\ncopy.png,b,4\n")
    layers = [trial.layers[1] for trial in iterate_planned_trials(paradigm)]
    assert [(layer.width, layer.height) for layer in layers] == [(8, 2), (4, 1)]
    assert layers[1].content.render_pixels()[0].shape == (24, 96)


def test_a_mask_covers_a_target_of_another_shape(directory):
    save_image(directory / "wide.png", np.tile(np.arange(200, dtype=np.uint8), (50, 1)))
    text = "trial,image,role,size,choices\n1,level/0.png,target,3,a|b\n1,wide.png,mask,,\n"
    (trial,) = iterate_planned_trials(read_list(directory, text))
    assert (trial.layers[2].width, trial.layers[2].height) == (3, 3)


def test_a_column_cannot_overwrite_the_responses(directory):
    paradigm = read_list(directory, "image,answer,correct\nlevel/0.png,a,x\nlevel/1.png,b,y\n")
    trials = gl.run(paradigm, "simulated", settings={"people": 1})
    assert trials["list_correct"].tolist() == ["x", "y"]
    assert trials["correct"].equals((trials["truth"] == trials["response"]).astype("boolean"))


def compute_orientations(images):
    gradients = np.array([np.gradient(image.astype(float)) for image in images])
    energies = np.abs(gradients).mean(axis=(2, 3))
    return np.log(energies[:, :1] / energies[:, 1:])


@pytest.mark.parametrize(
    ("settings", "pairs"),
    [
        ({"targets": "level"}, [("level", "upright", "yes"), ("slanted", "upright", "no")]),
        ({"operation": "same-class"}, [("level", "level", "yes"), ("slanted", "upright", "no")]),
    ],
)
def test_a_model_answers_the_declared_task(directory, settings, pairs):
    rows = [
        f"{answer}{index},{label}/{(index + offset) % 10}.png,{3 * offset},{answer}\n"
        for *labels, answer in pairs
        for index in range(10)
        for offset, label in enumerate(labels)
    ]
    text = "trial,image,x,answer\n" + "".join(rows)
    model = make_pipeline(FunctionTransformer(compute_orientations), KNeighborsClassifier(1))
    trials = gl.run(read_list(directory, text, choices=["yes", "no"], **settings), model)
    assert trials["correct"].tolist() == [True] * 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,answer\nlevel/0.png,a\nlevel/99.png,b", "line 3: there is no image"),
        ("image,answer\nlevel/0.png,a", "line 2: a trial needs 2 to 20 distinct choices"),
        ("image,answer,choices\nlevel/0.png,c,a|b", "'c' is not among the choices"),
        ("image,answer,duration\nlevel/0.png,a,0.05", "Name the column duration_s"),
        ("image,answer,duraton_ms\nlevel/0.png,a,50", "resembles 'duration_ms'"),
        ("image,answer,x\nlevel/0.png,a,300", "between -60 and 60 degrees; got 300"),
        ("image,answer,role\nlevel/0.png,a,prime", "got 'prime'"),
        ("trial,image,answer\n1,level/0.png,a\n1,level/1.png,b", "answer values a, b"),
        ("trial,image\n1,level/0.png\n2,level/1.png\n1,level/2.png", "trial 1 occurs again"),
        ("image,answer\n", "no rows"),
    ],
)
def test_a_faulty_list_is_refused_with_its_cause(directory, text, message):
    with pytest.raises(GlancelabError, match=message):
        read_list(directory, text)
