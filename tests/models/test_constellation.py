from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from samples import get_reference_path, make_gratings, save_image
from scipy import special, stats
from skimage import data

import glancelab as gl
from glancelab.data.boxes import compute_iou_matrix
from glancelab.models.constellation.category import Category
from glancelab.models.constellation.distributions import NormalWishart, SufficientStatistics
from glancelab.models.constellation.learning import learn_category, run_em
from glancelab.models.constellation.ordered import AREA, OrderedStructure
from glancelab.models.constellation.priors import make_prior_category
from glancelab.models.constellation.regions import Regions
from glancelab.models.constellation.star import StarStructure, _score_frames
from glancelab.studies import one_shot_simulations as toys

STRUCTURE = OrderedStructure(parts=3, regions=9, cues="both")


def make_regions(rng, count=9):
    """Return random regions, of which the first three have a fixed shape and appearance."""
    geometry = np.column_stack([rng.uniform(0, 200, (count, 2)), rng.uniform(24, 60, count)])
    appearances = rng.normal(size=(count, 2))
    geometry[:3] = rng.normal([(20, 50, 30), (60, 90, 30), (110, 40, 30)], 1)
    appearances[:3] = rng.normal([(2, 0), (0, 2), (-2, -2)], 0.2)
    return Regions(geometry, appearances, (200, 200))


def train_category(rng, method="bayes", components=1, example_count=12) -> Category:
    examples = [make_regions(rng) for _ in range(example_count)]
    prior = make_prior_category(STRUCTURE, [], examples, 2, components)
    return learn_category(STRUCTURE, prior, examples, method, rng, restarts=3)


def compute_log_ratio(mixture, regions, area=AREA):
    image = STRUCTURE.pack_regions(regions, area)
    parameters = STRUCTURE.pack_parameters(mixture)
    return np.logaddexp.reduce(STRUCTURE.compute_log_ratios(image, parameters))


def test_the_predictive_density_equals_students_t_and_the_mean_of_sampled_gaussians(rng):
    scatter = np.array([[3, 1], [1, 2.0]])
    posterior = NormalWishart(np.array([1.0, -1]), np.array(2.0), np.array(6.0), scatter)
    x = np.array([0.3, 0.2])
    degrees_of_freedom = 6 + 1 - 2
    scale = scatter * 3 / (2 * degrees_of_freedom)
    expected = stats.multivariate_t(posterior.m, scale, df=degrees_of_freedom).logpdf(x)
    assert posterior.make_predictive_density().log_pdf(x) == pytest.approx(expected)
    covariances = np.linalg.inv(stats.wishart(6, np.linalg.inv(scatter)).rvs(4000, rng))
    log_densities = []
    for covariance in covariances:
        mean = rng.multivariate_normal(posterior.m, covariance / 2)
        log_densities.append(stats.multivariate_normal(mean, covariance).logpdf(x))
    assert special.logsumexp(log_densities) - np.log(4000) == pytest.approx(expected, abs=0.06)
    mean_log_density = posterior.make_expected_density().log_pdf(x)
    assert mean_log_density == pytest.approx(np.mean(log_densities), rel=0.05)


@pytest.mark.parametrize("a", [2.1, 7.0, 300.0])
def test_the_expected_density_equals_its_closed_form(rng, a):
    scatter = stats.wishart(5, np.eye(3)).rvs(random_state=rng)
    posterior = NormalWishart(np.zeros(3), np.array(2.0), np.array(a), scatter)
    x = rng.normal(size=3)
    log_det = special.digamma((a - np.arange(3)) / 2).sum() - np.linalg.slogdet(scatter / 2)[1]
    expected = (log_det - 3 * np.log(2 * np.pi) - 3 / 2 - a * x @ np.linalg.solve(scatter, x)) / 2
    assert posterior.make_expected_density().log_pdf(x) == pytest.approx(expected, rel=1e-10)


def test_the_bound_equals_the_marginal_likelihood_without_hidden_variables(rng):
    prior = NormalWishart(np.zeros(3), np.array(0.5), np.array(5.0), 2 * np.eye(3))
    points = rng.normal(size=(7, 3))
    sequential = prior
    log_likelihood = 0
    for x in points:
        log_likelihood += sequential.make_predictive_density().log_pdf(x)
        statistics = SufficientStatistics(np.array(1.0), x, np.outer(x, x))
        sequential = sequential.compute_posterior(statistics)
    statistics = SufficientStatistics(np.array(7.0), points.sum(axis=0), points.T @ points)
    batch = prior.compute_posterior(statistics)
    np.testing.assert_allclose(batch.B, sequential.B)
    bound = batch.make_expected_density().log_pdf(points).sum() - batch.compute_divergence(prior)
    assert bound == pytest.approx(log_likelihood)


@pytest.mark.parametrize("method", ["bayes", "map", "ml"])
@pytest.mark.parametrize("region_count", [3, 9, 23])
def test_the_log_ratio_equals_a_loop_over_hypotheses(rng, method, region_count):
    mixture = train_category(rng, method, components=2).make_mixture(method)
    regions = make_regions(rng, region_count)
    terms = []
    for rows in combinations(np.argsort(regions.geometry[:, 0]), 3):
        geometry = regions.geometry[list(rows)]
        appearances = regions.appearances[list(rows)]
        radius = geometry[0, 2] / 2
        shape_term = mixture.shape.log_pdf(((geometry[1:, :2] - geometry[0, :2]) / radius).ravel())
        appearance_term = mixture.appearance.log_pdf(appearances[..., None]).sum(axis=(1, 2))
        appearance_term -= stats.norm.logpdf(appearances).sum()
        area_term = 2 * np.log(AREA / radius**2)
        terms.append(mixture.log_weights + shape_term + appearance_term + area_term)
    expected = special.logsumexp(terms) - np.log(len(terms))
    assert compute_log_ratio(mixture, regions) == pytest.approx(expected, abs=2e-3)


def test_the_log_ratio_is_invariant_to_order_translation_and_scale(rng):
    mixture = train_category(rng).make_mixture("bayes")
    regions = make_regions(rng)
    transformed = replace(regions, geometry=3 * regions.geometry + (17, -4, 0))
    transformed = transformed.select_rows(rng.permutation(9))
    expected = compute_log_ratio(mixture, regions)
    assert compute_log_ratio(mixture, transformed, 9 * AREA) == pytest.approx(expected, abs=1e-3)


def test_the_best_hypothesis_selects_the_objects_regions(rng):
    parameters = STRUCTURE.pack_parameters(train_category(rng).make_mixture("bayes"))
    _, rows = STRUCTURE.find_best_hypothesis(make_regions(rng), parameters)
    assert sorted(rows) == [0, 1, 2]


@pytest.mark.parametrize("components", [1, 2])
def test_the_variational_bound_never_decreases(rng, components):
    examples = [make_regions(rng) for _ in range(12)]
    mixture = train_category(rng, "map", components, example_count=2).make_mixture("map")
    prior = make_prior_category(STRUCTURE, [], examples, 2, components)
    images = [STRUCTURE.pack_regions(regions) for regions in examples]
    bounds = []
    run_em(STRUCTURE, prior, images, "bayes", mixture, callback=bounds.append)
    assert len(bounds) > 2
    assert np.diff(bounds).min() > -1e-3
    assert prior.compute_divergence() == pytest.approx(0, abs=1e-9)


def test_the_stars_convolutions_equal_the_sum_over_frames_and_regions(rng):
    encoder = (
        gl.make_model("constellation", preset="strong", parts=3).fit(*make_gratings(1)).encoder_
    )
    star: StarStructure = encoder.region_extractor.structure
    filters = star.pack_parameters(encoder.make_category_mixture(0)).filters
    offsets, taps, scale_weights = (array[0] for array in filters)
    terms = rng.normal(0, 3, (1, 3, 5, 7, 9)).astype(np.float32)
    expected = np.zeros((5, 7, 9))
    for (level, y, x), part in product(np.ndindex(expected.shape), range(3)):
        dx, dy = offsets[part, level]
        x_taps, y_taps = taps[part, level]
        factor = star.occlusion
        for s, j, i in np.ndindex(3, 5, 5):
            position = np.array([level + s - 1, y + dy + j - 2, x + dx + i - 2])
            if np.all((position >= 0) & (position < expected.shape)):
                probability = scale_weights[part, s] * y_taps[j] * x_taps[i]
                factor += probability * np.exp(terms[0, part, *position])
        expected[level, y, x] += np.log(factor)
    np.testing.assert_allclose(
        _score_frames(terms, filters, star.occlusion)[0], expected, atol=1e-3
    )


@pytest.mark.parametrize("preset", ["thesis", "strong"])
def test_one_example_is_recognised_at_another_size(tmp_path, preset):
    face = data.astronaut()[20:260, 110:350]
    save_image(tmp_path / "train" / "face" / "a.png", face)
    path = tmp_path / "a.glance"
    model = gl.learn(tmp_path / "train", path, "constellation", settings={"preset": preset})
    images = [face.repeat(2, 0).repeat(2, 1), data.brick(), data.coffee()]
    table = gl.recognize(path, images, explain=tmp_path / "explanations")
    assert table["label"].tolist() == ["face", "background", "background"]
    assert len(gl.detect(model, [face], top=1).boxes[0]) == 1


def test_two_instances_are_detected():
    face = data.camera()[60:220:2, 150:310:2]
    scene = data.grass()[:240, :320] // 3 + 80
    scene[20:100, 30:110] = scene[130:210, 200:280] = face
    model = gl.make_model("constellation", preset="strong").fit([face], ["face"])
    table = gl.detect(model, [scene], top=2).table
    bounds = np.ascontiguousarray(table[["x", "y", "width", "height"]], float)
    expected = np.array([[30, 20, 80, 80], [200, 130, 80, 80.0]])
    assert compute_iou_matrix(expected, bounds).max(axis=1).min() > 0.6


def test_an_update_adds_examples_and_categories(tmp_path):
    for index, (image, label) in enumerate(zip(*make_gratings(3), strict=True)):
        subset = "new" if label == "level" or index == 4 else "old"
        save_image(tmp_path / subset / label / f"{index}.png", image)
    path = tmp_path / "a.glance"
    gl.learn(tmp_path / "old", path, "constellation", settings={"preset": "strong"})
    categories = gl.learn(tmp_path / "new", path, update=path).encoder_.categories
    assert [round(category.statistics.image_counts.sum()) for category in categories] == [3, 3, 3]
    assert gl.load(path).score(*make_gratings(2, seed=1)) == 1
    with pytest.warns(gl.GlancelabWarning, match="4 images, learned already"):
        gl.learn(tmp_path / "new", path, update=path)


def test_a_category_is_excluded_from_its_own_prior():
    def fit_prior_mean(label):
        model = gl.make_model("constellation").fit([data.camera()], [label])
        return model.encoder_.categories[0].shape_prior.m

    mug, cup, face, faces_easy = map(fit_prior_mean, ("mug", "cup", "face", "Faces_easy"))
    assert np.array_equal(mug, cup)
    assert np.array_equal(face, faces_easy)
    assert not np.allclose(cup, face)


def test_maximum_likelihood_refuses_a_single_example():
    with pytest.raises(gl.GlancelabError, match="method=bayes"):
        gl.make_model("constellation", method="ml").fit([data.camera()], ["a"])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"parts": 7, "regions": 60}, "386,206,920 hypotheses"),
        ({"occlusion": 0.1}, "occlusion=0.1 needs preset=strong"),
        ({"preset": "strong", "regions": 30}, "regions=30 needs preset=thesis"),
        ({"preset": "strong", "cues": "shape"}, "cues=shape needs preset=thesis"),
    ],
)
def test_parameters_that_do_not_suit_the_preset_are_refused(parameters, message):
    with pytest.raises(gl.GlancelabError, match=message):
        gl.make_model("constellation", **parameters)


def test_a_blank_image_is_skipped_in_training_and_predicted_as_background():
    image = data.camera()
    blank = np.zeros((90, 90))
    with pytest.warns(gl.GlancelabWarning, match="image 1"):
        model = gl.make_model("constellation", method="ml").fit([image, blank, image], ["a"] * 3)
    with pytest.warns(gl.GlancelabWarning, match="image 0"):
        assert model.predict([blank, image]).tolist() == ["background", "a"]


def test_two_class_discrimination_equals_the_closed_form():
    expected = special.ndtr(2 * special.ndtri(0.9) / 2**0.5)
    assert toys.compute_discrimination_accuracy(0.1, 2) == pytest.approx(expected)


def test_a_triangle_is_learned_from_two_examples_with_a_matching_prior():
    assert toys.simulate_triangle_learning("triangle", 2, 0) > 0.9


@pytest.mark.slow
def test_the_one_shot_study_reaches_its_accuracies():
    settings = {"parts": "four", "models": "spectrum", "repeats": 3}
    rows = gl.reproduce("one-shot", data=get_reference_path("caltech101"), settings=settings).rows
    accuracies = {row.measure.removeprefix("Four categories, "): row.measured for row in rows}
    assert accuracies["Bayes, 6"] > 0.78
    assert accuracies["strong, 1"] > 0.82
    assert accuracies["strong, 6"] > 0.9
