"""Small arguments for every function of `glancelab.plots`."""

from functools import cache
from itertools import product
from types import SimpleNamespace

import numpy as np
import pandas as pd

import glancelab as gl
from glancelab.analysis.time_distributions import QUANTILES
from glancelab.data.boxes import Boxes
from glancelab.data.image_records import open_images
from glancelab.evaluation.detection_results import CategoryScores, DetectionResult
from glancelab.evaluation.sweeps import Sweep
from glancelab.models.explanation import Explanation, Panel

# Matplotlib would parse this as invalid mathtext, and omit it from an automatic legend.
NAME = r"_$\x$"
GROUPS = ["people", NAME]


def make_table(keys, **values):
    """Return one row per combination of `keys`, with the same `values` in every row."""
    table = pd.DataFrame(product(*keys.values()), columns=list(keys))
    return table.assign(**{name: [value] * len(table) for name, value in values.items()})


def make_estimates(column, keys=frozendict(group=GROUPS), **values):
    return make_table(keys, **values, **{column: 0.6}, low=0.5, high=0.7)


def _list_table_samples():
    group = {"group": GROUPS}
    model = {"model": ["fisher", NAME]}
    fit = gl.analysis.fit_psychometric([1, 2, 4, 8], [10, 12, 17, 20], [20] * 4, guess=0.5)
    fits = make_table(group | {"varies": ["contrast"]}, trials=80, fit=fit)
    square = pd.DataFrame(np.eye(2), ["a", NAME], ["a", NAME])
    dual_task = make_table(
        group | {"variant": [NAME], "task": ["central", "peripheral"], "observer": ["a", "b"]},
        condition="",
        normalised=0.9,
        single=0.8,
        dual=0.7,
    )
    search_keys = group | {"truth": ["absent", "present"], "set_size": [2, 4]}
    level_keys = group | {"varies": ["noise"], "level": [0.1, 0.2]}
    attribute_keys = {"attribute": ["scene", f"scene/{NAME}"], "duration_ms": [27, 500]}
    return {
        "plot_accuracy": make_estimates("accuracy", group | {"duration_ms": [20, 80]}),
        "plot_accuracy_by_condition": make_estimates("accuracy", level_keys),
        "plot_attention_cost": dual_task,
        "plot_attributes": make_table(attribute_keys, score=0.5, sem=0.1, mismatched=0.1),
        "plot_confusion": square,
        "plot_detection_rates": make_table(group, hit_rate=0.9, false_alarm_rate=0.1),
        "plot_dissimilarity_matrix": square,
        "plot_dual_task": dual_task,
        "plot_dwell_and_gain": make_table(
            group | {"task": [""], "fixation": [1, 2]}, dwell_fraction=0.5, gain=0.2
        ),
        "plot_equivalent_exposure": make_estimates("ms", model),
        "plot_error_consistency": make_estimates(
            "kappa", {"observer": GROUPS}, kappa_min=0, kappa_max=0.9
        ),
        "plot_go_times": pd.DataFrame({"truth": ["go", "no-go"], "rt": [0.4, 0.3]}),
        "plot_identification": make_table(
            {"true_model": [NAME], "people": [4, 8]}, from_accuracy=0.6, with_times=0.9
        ),
        "plot_image_correlations": make_estimates("r", model, ceiling=0.8),
        "plot_information": pd.DataFrame({"fixation": [1, 2], "global": 0.5, NAME: 0.5}),
        "plot_judgement_similarity": make_estimates("rho", model, ceiling_low=0.7, ceiling_high=1),
        "plot_level_curves": fits,
        "plot_likelihood_gains": make_estimates("gain", model),
        "plot_part_agreement": make_estimates("F"),
        "plot_power": make_table({"trials": [50], "people": [4, 8]}, power=0.5),
        "plot_psychometric_fits": fits,
        "plot_ratings": make_estimates("rating", group | {"image": ["a", "b"]}, observers=2),
        "plot_representational_similarity": make_estimates("rho", model),
        "plot_response_times": make_estimates("mean"),
        "plot_roc_curves": make_table({"observer": GROUPS}, false_alarms=[0, 1], hits=[0, 1]),
        "plot_search_functions": make_estimates(
            "accuracy", search_keys, rt_ms=500, rt_low=450, rt_high=550
        ),
        "plot_sensitivity": make_estimates("d_prime", signal="go"),
        "plot_shape_bias": make_estimates("shape_bias"),
        "plot_speed_accuracy": make_table(group | {"bin": [1, 2]}, rt=0.5, accuracy=0.8),
        "plot_staircases": make_table(
            {"observer": ["a"], "staircase": ["b", NAME]}, levels=[8, 4, 2, 4], threshold=3
        ),
        "plot_thresholds": fits,
        "plot_thresholds_by_metric": make_estimates("threshold"),
        "plot_time_distributions": make_table(group | {"outcome": ["correct"]}, **QUANTILES),
    }


def _list_model_samples():
    rng = np.random.default_rng(0)
    classes = ["a", NAME]
    scores = CategoryScores(np.arange(4), np.arange(4) < 2, np.array([2.0, 0, 1, -1]))
    detections = [DetectionResult(NAME, size, np.array(["a"]), [[scores]]) for size in (1, 2)]
    series = {name: gl.plots.Series([0.6, 0.8], [(0.5, 0.7), (0.7, 0.9)]) for name in GROUPS}
    statistics = SimpleNamespace(candidate_statistics=np.array([[0.1, 0.2], [0.2, 0.4]]))
    themes = SimpleNamespace(
        theme_weights=rng.random((2, 4)),
        word_weights=rng.random((2, 10)),
        beta=rng.random((1, 4, 10)),
    )
    tiles = rng.random((10, 3, 3))
    scores_table = make_table(
        {"model": [NAME], "dataset": ["edges"], "metric": ["accuracy"], "ranked": [True, False]},
        regime="zero-shot",
        score=0.6,
        low=0.5,
        high=0.7,
        ceiling=0.9,
    )
    conditions = make_table(
        {"observer": GROUPS, "condition": ["a", "b"]}, dataset="edges", accuracy=1
    )
    conditions["regime"] = [None, None, "zero-shot", "zero-shot"]
    benchmark = SimpleNamespace(
        table=scores_table, data_sets=pd.DataFrame({"dataset": ["edges"]}), conditions=conditions
    )
    displays = make_table(
        {"stimulus_file": ["a", "b"]},
        trial_count=5,
        accuracy=0.8,
        predicted_accuracy=0.7,
        rt=0.5,
        predicted_rt=0.6,
    )
    deciles = pd.DataFrame({"observed": [0.4, 0.6], "predicted": [0.5, 0.6]}, [0.1, 0.9])
    fit = SimpleNamespace(observer=SimpleNamespace(name=NAME), displays=displays, deciles=deciles)
    return {
        "plot_accuracy_categories": (classes, series),
        "plot_accuracy_changes": (classes, series[NAME]),
        "plot_accuracy_curves": ([1, 2], series, "Size (pixels)"),
        "plot_benchmark_conditions": (benchmark, "edges"),
        "plot_benchmark_depth": (benchmark, "edges"),
        "plot_benchmark_scores": (benchmark, "edges"),
        "plot_class_dendrogram": (themes, classes),
        "plot_class_profiles": (themes, classes, tiles),
        "plot_detection_roc": (detections,),
        "plot_fragment_information": (SimpleNamespace(classifier_=statistics),),
        "plot_learning_curves": (detections,),
        "plot_model_accuracies": (detections,),
        "plot_model_confusion": (SimpleNamespace(confusion=np.eye(2), classes=classes),),
        "plot_observer_fit": (fit,),
        "plot_precision_recall": ({NAME: SimpleNamespace(recall=[0.5, 1], precision=[1, 0.5])},),
        "plot_theme_words": (themes, classes, tiles),
        "plot_validation_curve": (Sweep(NAME, 4, [{"C": 1}, {"C": 2}], np.eye(2)), "C"),
        "plot_word_sharing": (themes,),
    }


def _list_image_samples():
    rng = np.random.default_rng(0)
    pixels = rng.random((32, 32))
    (record,) = open_images([pixels])
    boxes = Boxes.from_arrays([[2, 2, 8, 8]], [1], [NAME])
    proposal = SimpleNamespace(bounds=(2, 2, 8, 8), label=NAME)
    verdict = SimpleNamespace(proposal=proposal, is_accepted=True, probability=0.9)
    parse = SimpleNamespace(
        **dict.fromkeys(("image", "synthesis", "expected"), pixels[..., None]),
        labels=np.zeros((32, 32), int),
        boundary_probability=pixels,
        objects=[verdict],
        verdicts=[verdict],
    )
    missing_hit = SimpleNamespace(image="_$x$.png", is_verified=False)
    mask = np.ones((4, 4), bool)
    shape = SimpleNamespace(
        mask=mask, annotations=[np.zeros(16, int)], segment_with=lambda _: mask.astype(np.int32)
    )
    viewer = gl.shape.Viewer.of([(0, 0), (4, 0), (0, 3)])
    paths = {"global": np.array([0j]), NAME: np.array([1j, 1j])}
    recording = SimpleNamespace(name=NAME, seconds=np.arange(9) / 9, degrees=rng.random((9, 2)))
    fixations = make_table({"recording": [NAME]}, x=0.5, y=0.5, start=0.1, duration=0.3)
    landmarks = rng.random((4, 3, 2))
    pca = SimpleNamespace(
        mean=landmarks[0], components=landmarks[:1], scores=pixels[:4, :1], variance_fractions=[1]
    )
    return {
        "plot_annotated_shapes": ([shape], [NAME]),
        "plot_boxes": (record, boxes),
        "plot_contact_sheet": ({NAME: [pixels, pixels], "b": [pixels]},),
        "plot_explanation": (Explanation("a", NAME, "b", 1, [Panel(NAME, pixels, pixels)]),),
        "plot_gaze": ([recording], fixations),
        "plot_images": ([(NAME, pixels)],),
        "plot_landmarks": (landmarks, pca, np.array(["a", "a", NAME, NAME])),
        "plot_matches": (SimpleNamespace(query=record, corners=np.eye(2), hits=[missing_hit]),),
        "plot_parse": (parse,),
        "plot_scan_paths": (viewer, paths, "global"),
    }


@cache
def get_plot_samples():
    """Return the positional arguments of each plot function, by its name."""
    tables = {name: (table,) for name, table in _list_table_samples().items()}
    return tables | _list_model_samples() | _list_image_samples()
