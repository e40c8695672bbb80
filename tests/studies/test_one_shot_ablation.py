from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy import special, stats
from skimage import data

from glancelab.data.image_records import open_images
from glancelab.evaluation.detection_results import CategoryScores, DetectionResult
from glancelab.models.constellation.model import ConstellationModel
from glancelab.models.constellation.priors import make_prior_category
from glancelab.studies.one_shot_ablation import compare_detections
from glancelab.studies.one_shot_pipelines import THESIS_PIPELINE, Pipeline


@pytest.fixture(scope="module")
def records():
    images = [data.camera(), data.coffee(), data.astronaut(), data.chelsea(), data.rocket()]
    return open_images([image[row::2, ::2][:190] for image in images for row in (0, 1)])


def make_detection(scores):
    rows = np.arange(scores.shape[1])
    splits = [[CategoryScores(rows, rows < len(rows) // 2, split)] for split in scores]
    return DetectionResult("model", 1, np.array(["a"]), splits, groups=rows)


def test_the_default_pipeline_extracts_the_models_regions(records):
    model = ConstellationModel()
    expected = model.fit_region_extractor(records)(records[0])
    actual = Pipeline().fit_region_extractor(model, records)(records[0])
    np.testing.assert_array_equal(actual.geometry, expected.geometry)
    np.testing.assert_array_equal(actual.appearances, expected.appearances)


def test_the_thesis_pipeline_scores_with_the_printed_equations(records):
    model = ConstellationModel(parts=3, regions=12)
    extractor = THESIS_PIPELINE.fit_region_extractor(model, records)
    structure = extractor.structure
    regions = extractor(records[0])
    mixture = make_prior_category(structure, [], [regions], 10, 1).make_mixture("bayes")
    terms = []
    for rows in combinations(np.lexsort(regions.geometry[:, 1::-1].T), 3):
        geometry = regions.geometry[list(rows)]
        appearances = regions.appearances[list(rows)]
        shape = ((geometry[1:, :2] - geometry[0, :2]) / (geometry[0, 2] / 2)).ravel()
        appearance_term = mixture.appearance.log_pdf(appearances[..., None]).sum()
        appearance_term -= stats.norm.logpdf(appearances).sum()
        terms.append(mixture.shape.log_pdf(shape) + appearance_term + 2 * np.log(190 * 256))
    (actual,) = structure.compute_log_ratios(
        structure.pack_regions(regions), structure.pack_parameters(mixture)
    )
    assert actual == pytest.approx(special.logsumexp(terms) - np.log(len(terms)), abs=2e-3)


def test_a_fitted_basis_whitens_the_background(records):
    extractor = Pipeline(fits_basis=True).fit_region_extractor(ConstellationModel(), records)
    appearances = np.concatenate([extractor(record).appearances for record in records])
    np.testing.assert_allclose(np.cov(appearances.T, bias=True), np.eye(10), atol=1e-2)


def test_the_pooled_appearance_prior_keeps_its_expected_precision():
    structure = ConstellationModel().fit_region_extractor([]).structure
    category = make_prior_category(structure, [], [], 10, 1)
    prior = category.appearance_prior
    pooled = THESIS_PIPELINE.modify_prior(category).appearance_prior
    assert np.all(pooled.a == 40)
    np.testing.assert_allclose(pooled.a / pooled.B[..., 0, 0], prior.a / prior.B[..., 0, 0])


def test_a_paired_interval_separates_an_improvement_from_noise(rng):
    is_positive = np.arange(200) < 100
    scores = rng.normal(size=(5, 200)) + is_positive
    reference = make_detection(scores)
    shuffled = make_detection(np.hstack([scores[:, 99::-1], scores[:, 100:]]))
    improved = make_detection(scores + is_positive)
    _, same, noise, gain = compare_detections(
        [reference, replace(reference), shuffled, improved], 0
    )
    assert same.change_interval == (0, 0)
    assert noise.change_interval[0] < 0 < noise.change_interval[1]
    assert (
        0 < gain.change_interval[0] < special.ndtr(1) - special.ndtr(0.5) < gain.change_interval[1]
    )
