"""`mapping=imagenet-16` against classifiers with other outputs than ImageNet-1k's."""

import csv
from importlib.resources import files

import numpy as np
import pytest
from tiny_networks import IMAGES, assert_close, preprocess_images, save_checkpoint, to_tensor
from torch import nn

import glancelab as gl
from glancelab.models.deep.mapping import read_mapping

CLASSES = np.array(["airplane", "knife"])
AIRLINER, CLEAVER = 404, 499


def list_labels(column="name"):
    labels = [f"other {index}" for index in range(1000)]
    text = (files("glancelab.models.deep") / "imagenet-16.csv").read_text()
    for row in csv.DictReader(text.splitlines()):
        labels[int(row["index"])] = row[column]
    return labels


def find_outputs(labels):
    return read_mapping("imagenet-16", CLASSES, len(labels), labels).members.argmax(1).tolist()


def test_a_background_class_shifts_the_outputs(tmp_path):
    labels = dict(enumerate(["background", *list_labels()]))
    module = save_checkpoint(tmp_path, "ViTForImageClassification", id2label=labels)
    model = gl.make_model("deep", network=str(tmp_path), mapping="imagenet-16")
    expected = module(preprocess_images(tmp_path)).logits.log_softmax(1)
    scores = model.fit(IMAGES[:2], CLASSES).class_scores(IMAGES)
    assert_close(scores, expected[:, [AIRLINER + 1, CLEAVER + 1]])


@pytest.mark.parametrize(
    "labels",
    [
        list_labels(),
        list_labels("synset"),
        [*list_labels(), "background"],
        [label.upper().replace(" ", "_") + ", a synonym" for label in list_labels()],
        [label.replace("airliner", "passenger jet") for label in list_labels()],
    ],
)
def test_the_standard_order_is_accepted_in_any_spelling(labels):
    assert find_outputs(labels) == [AIRLINER, CLEAVER]


@pytest.mark.parametrize("output_count", [10, 999, 1008, 21_841, 21_843])
def test_other_output_counts_are_refused(output_count):
    with pytest.raises(gl.GlancelabError, match=f"the network has {output_count:,}"):
        read_mapping("imagenet-16", CLASSES, output_count, None)


def test_other_classes_or_another_order_are_refused():
    swapped = list_labels()
    swapped[AIRLINER], swapped[CLEAVER] = swapped[CLEAVER], swapped[AIRLINER]
    for labels in (swapped, sorted(list_labels()), [f"species {index}" for index in range(1000)]):
        with pytest.raises(gl.GlancelabError, match=r"output \d+ is '.+', not '.+'"):
            find_outputs(labels)


def test_unnamed_outputs_with_a_background_class_state_the_assumption():
    module = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(3, 1001))
    model = gl.from_torch(module, to_tensor, mapping="imagenet-16")
    with pytest.warns(gl.GlancelabWarning, match="output 0 is taken to be the background"):
        model.fit(IMAGES[:2], CLASSES)
    assert model.classifier_.members.argmax(1).tolist() == [AIRLINER + 1, CLEAVER + 1]


def test_placeholder_labels_state_the_assumption():
    with pytest.warns(gl.GlancelabWarning, match="does not name its 1,000 outputs"):
        assert find_outputs([f"LABEL_{index}" for index in range(1000)]) == [AIRLINER, CLEAVER]


def test_a_csv_file_maps_any_outputs(tmp_path):
    path = tmp_path / "mapping.csv"
    path.write_text("category,index\nknife,0\nairplane,2\n")
    assert read_mapping(path, CLASSES, 3, None).members.argmax(1).tolist() == [2, 0]
