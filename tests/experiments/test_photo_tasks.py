"""The designs of go/no-go, same-different, visual search, odd-one-out and rating."""

from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from designs import write_experiment
from hypothesis import given
from hypothesis import strategies as st
from samples import write_gratings
from scipy import stats

import glancelab as gl
from glancelab.errors import GlancelabError, GlancelabWarning
from glancelab.experiments import read_experiment
from glancelab.experiments.paradigms.odd_one_out import select_triplets
from glancelab.observers.simulated import iterate_planned_trials
from glancelab.observers.simulated_tasks import get_latent_position

NOISE_LEVELS = [{"name": "noisy", "noise": [0.1, 0.2]}]


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    return write_gratings(tmp_path_factory.mktemp("images") / "gratings", 20)


def simulate_test_trials(path, **settings):
    return gl.run(path, "simulated", settings=settings).query("phase == 'test'")


def test_go_no_go_balances_cells_and_rotates_images_through_them(tmp_path, images):
    path = write_experiment(
        tmp_path, "go-no-go", images, durations_ms=[20, 50], conditions=NOISE_LEVELS
    )
    trials = gl.run(path, "simulated", settings={"people": 4})
    test = trials.query("phase == 'test'")
    assert set(test.groupby(["observer", "duration_ms", "level", "truth"]).size()) == {4}
    assert set(test.groupby(["source_image", "duration_ms", "level"]).size()) == {1}
    assert set(trials.query("phase == 'practice'")["source_image"]).isdisjoint(test["source_image"])
    assert (test["truth"] == "go").equals(test["category"] == "level")
    assert test["rt"].isna().equals(test["response"] == "no-go")


@pytest.mark.slow
def test_go_no_go_recovers_the_simulated_d_prime(tmp_path, images):
    with pytest.warns(GlancelabWarning, match="some repeat"):
        path = write_experiment(tmp_path, "go-no-go", images, trials_per_cell=300, timeout_ms=5000)
        trials = simulate_test_trials(path, threshold=33, lapse=0, person_spread=0, image_spread=0)
    # Half of the stimuli are perceived, so the hit rate is 0.75 and the false alarm rate 0.25.
    result = gl.analyze(trials)["mean sensitivity"].iloc[0]
    assert result["d_prime"] == pytest.approx(2 * stats.norm.ppf(0.75), abs=0.12)


@pytest.mark.parametrize("same", ["class", "image"])
def test_a_same_pair_shares_what_the_design_states(tmp_path, images, same):
    path = write_experiment(tmp_path, "same-different", images, same=same, trials_per_cell=60)
    trials = simulate_test_trials(path, people=1)
    first, second = (trials["source_image"].str.split("|").str[index] for index in (0, 1))
    has_one_class = first.str.split("/").str[1] == second.str.split("/").str[1]
    is_same = trials["truth"] == "same"
    assert is_same.mean() == 0.5
    if same == "class":
        assert (has_one_class == is_same).all()
        assert (first != second).all()
    else:
        assert has_one_class.all()
        assert ((first == second) == is_same).all()


@pytest.mark.parametrize("layout", ["grid", "ring"])
def test_search_items_never_overlap_and_a_target_is_present_as_stated(tmp_path, images, layout):
    path = write_experiment(
        tmp_path, "visual-search", images, layout=layout, size_degrees=2, trials_per_cell=10
    )
    for trial in iterate_planned_trials(read_experiment(path)):
        items = trial.layers[1:]
        (question,) = trial.questions
        assert len(items) == trial.values["set_size"]
        assert all(max(abs(a.x - b.x), abs(a.y - b.y)) > 2 for a, b in combinations(items, 2))
        labels = [item.content.source.split("/")[1] for item in items]
        assert labels == question.category.split("|")
        assert labels.count("level") == (question.truth == "present")


@pytest.mark.slow
def test_the_simulated_search_slope_is_recovered(tmp_path, images):
    path = write_experiment(tmp_path, "visual-search", images, trials_per_cell=30)
    analysis = gl.analyze(simulate_test_trials(path, search_slope_ms=40))
    slopes = analysis["search slopes"].set_index("truth")["ms_per_item"]
    assert slopes.to_dict() == pytest.approx({"present": 40, "absent": 80}, abs=6)
    assert analysis.figures["search by set size"]._repr_png_()


@pytest.mark.parametrize("paradigm", ["go-no-go", "same-different", "visual-search"])
def test_a_staircase_adapts_a_masked_exposure(tmp_path, images, paradigm):
    path = write_experiment(tmp_path, paradigm, images, mask="noise", staircase={"max_trials": 20})
    trials = simulate_test_trials(path, people=1)
    assert trials["level"].nunique() > 2
    assert (trials["level"] == trials["duration_ms"]).all()


@given(st.integers(3, 15), st.integers(1, 6), st.integers(0, 100))
def test_triplets_are_distinct_and_cover_every_pair(item_count, per_pair, seed):
    triplets = select_triplets(item_count, per_pair, np.random.default_rng(seed))
    counts = Counter(pair for triplet in triplets for pair in combinations(triplet, 2))
    assert len(set(triplets)) == len(triplets)
    pairs = combinations(range(item_count), 2)
    assert min(counts[pair] for pair in pairs) >= min(per_pair, item_count - 2)


@pytest.mark.parametrize(
    ("paradigm", "settings"), [("odd-one-out", {"triplets_per_pair": 7}), ("rating", {})]
)
def test_the_simulated_observers_distances_are_recovered(tmp_path, images, paradigm, settings):
    path = write_experiment(tmp_path, paradigm, images, image_count=9, **settings)
    matrix = gl.analysis.judged_dissimilarities(simulate_test_trials(path))
    positions = np.array([get_latent_position(0, name.split("/")[1], name) for name in matrix])
    first, second = np.triu_indices(9, 1)
    distances = np.linalg.norm(positions[first] - positions[second], axis=1)
    assert stats.spearmanr(distances, matrix.to_numpy()[first, second]).statistic > 0.85


def test_an_odd_one_out_button_selects_the_image_above_it(tmp_path, images):
    paradigm = read_experiment(write_experiment(tmp_path, "odd-one-out", images / "level"))
    orders = set()
    for trial in iterate_planned_trials(paradigm):
        layers = sorted(trial.layers[1:], key=lambda layer: layer.x)
        assert trial.questions[0].options == tuple(layer.name for layer in layers)
        orders.add(trial.questions[0].options)
    assert len(orders) > 1


@pytest.mark.parametrize(
    ("paradigm", "settings", "message"),
    [
        ("go-no-go", {"targets": "levle"}, r"design.targets: .*level"),
        ("go-no-go", {"classes": "level"}, "no class is left for the distractors"),
        ("go-no-go", {"target_fraction": 0.01}, "no go or no no-go trial"),
        ("same-different", {"mask": "noise"}, "a mask needs durations_ms"),
        ("same-different", {"blocks__practice": 90}, "30 for blocks.practice = 90; it has 20"),
        ("visual-search", {"layout": "ring", "radius_degrees": 3}, "use at least 6.9"),
        ("visual-search", {"trials_per_cell": 10_000}, "30,000 trials"),
        ("odd-one-out", {"image_count": 2}, "too few images"),
        ("rating", {"image_count": 60, "repeats": 100}, "177,000 trials"),
    ],
)
def test_an_impossible_design_is_refused(tmp_path, images, paradigm, settings, message):
    with pytest.raises(GlancelabError, match=message):
        write_experiment(tmp_path, paradigm, images, **settings)


@pytest.mark.parametrize("paradigm", ["go-no-go", "visual-search", "rating"])
def test_a_target_class_is_named_by_its_label(tmp_path, images, paradigm):
    settings = {"targets": "level", "text": {"language": "de", "labels": {"level": "waagerecht"}}}
    if paradigm == "rating":
        settings["stimulus"] = "single"
    design = read_experiment(write_experiment(tmp_path, paradigm, images, **settings))
    question = next(iter(iterate_planned_trials(design))).questions[0]
    assert "waagerecht" in (question.prompt if paradigm == "rating" else design.instructions)
