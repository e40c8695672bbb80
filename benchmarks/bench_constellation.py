"""The thesis' model against vectorised NumPy for the same equations, on one core."""

import numpy as np
from scipy import special

import glancelab as gl
from benchmarks.harness import (
    format_duration,
    locate_image_set,
    measure_best_times,
    print_comparison,
)
from glancelab.compute.workers import use_workers
from glancelab.data.directories import gather_images
from glancelab.data.named_sets import fetch_named_set
from glancelab.models.constellation.category import CategoryStatistics
from glancelab.models.constellation.distributions import SufficientStatistics
from glancelab.models.constellation.learning import learn_category, make_empty_category
from glancelab.models.constellation.ordered import AREA, OrderedStructure, enumerate_hypotheses


class NumpyOrdered(OrderedStructure):
    """Every hypothesis at once, with the appearance terms tabulated by part and region."""

    def pack_regions(self, regions, area=AREA):
        order = np.lexsort(regions.geometry[:, 1::-1].T)
        geometry = regions.geometry[order]
        assignments = enumerate_hypotheses(len(order), self.parts).T.astype(int)
        radii = geometry[assignments[:, 0], 2] / 2
        displacements = geometry[assignments[:, 1:], :2] - geometry[assignments[:, :1], :2]
        offsets = displacements / radii[:, None, None]
        log_constant = (self.parts - 1) * np.log(area / radii**2) - np.log(len(assignments))
        return (
            offsets.reshape(len(assignments), -1).astype(float),
            log_constant,
            assignments,
            regions.appearances[order],
        )

    def pack_parameters(self, mixture, cues=None):
        return mixture, cues

    def compute_log_terms(self, image, model):
        shapes, log_constant, assignments, appearances = image
        mixture, cues = model
        if cues == "neither":
            return np.zeros(len(shapes))
        shape = mixture.shape
        whitened = (shapes - shape.mean[0]) @ shape.whitener[0].T
        q = np.einsum("ij,ij->i", whitened, whitened)
        penalty = shape.power[0] * np.log1p(q) if shape.power[0] else q / 2
        table = (
            mixture.appearance.log_pdf(appearances[:, None, :, None])
            + appearances[:, None] ** 2 / 2
        )
        table = (table + np.log(2 * np.pi) / 2).sum(axis=-1)
        return (
            log_constant
            + shape.constant[0]
            - penalty
            + sum(table[h, p] for p, h in enumerate(assignments.T))
        )

    def compute_log_ratios(self, image, model):
        log_terms = self.compute_log_terms(image, model)
        return np.array([log_terms.max() + np.log(np.exp(log_terms - log_terms.max()).sum())])

    def run_e_step(self, images, model):
        sums = [0] * 4
        for image in images:
            shapes, _, assignments, appearances = image
            weights = special.softmax(self.compute_log_terms(image, model))
            part_weights = np.array(
                [np.bincount(h, weights, len(appearances)) for h in assignments.T]
            )
            statistics = (
                weights @ shapes,
                (shapes.T * weights) @ shapes,
                part_weights @ appearances,
                part_weights @ appearances**2,
            )
            sums = [total + part[None] for total, part in zip(sums, statistics, strict=True)]
        count = np.full(1, float(len(images)))
        appearance = SufficientStatistics(
            count + 0 * sums[2], sums[2][..., None], sums[3][..., None, None]
        )
        return 0.0, CategoryStatistics(count, SufficientStatistics(count, *sums[:2]), appearance)


def compare_with_numpy(records, count):
    fitted = gl.make_model("constellation").fit(records[:count], ["face"] * count).encoder_
    regions = [fitted.region_extractor(record) for record in records]
    category = fitted.categories[0]
    structures = (fitted.region_extractor.structure, NumpyOrdered(4, 20, "both"))
    mixture = category.make_mixture("bayes")

    def make_scoring_job(structure):
        model = structure.pack_parameters(mixture)
        return lambda: [
            structure.compute_log_ratios(structure.pack_regions(r), model)[0] for r in regions
        ]

    def make_learning_job(structure):
        prior = make_empty_category(category.shape_prior, category.appearance_prior, 1)
        rng = np.random.default_rng
        return lambda: learn_category(structure, prior, regions[:count], "bayes", rng(0))

    if count == 6:
        (our_seconds, peer_seconds), (our_ratios, peer_ratios) = measure_best_times(
            *map(make_scoring_job, structures)
        )
        difference = f"ln R within {np.abs(np.subtract(our_ratios, peer_ratios)).max():.0e}"
        print_comparison(
            "4,845 hypotheses",
            our_seconds / len(regions),
            "NumPy",
            peer_seconds / len(regions),
            difference,
        )
    (our_seconds, peer_seconds), categories = measure_best_times(
        *map(make_learning_job, structures)
    )
    difference = np.abs(
        np.subtract(*(learned.compute_posteriors()[0].m for learned in categories))
    ).max()
    print_comparison(
        f"Learning from {count}",
        our_seconds,
        "NumPy",
        peer_seconds,
        f"shapes within {difference:.0e}",
    )


def main():
    directory = locate_image_set("caltech101", None) or fetch_named_set("caltech101")
    records = gather_images(directory / "Faces")
    with use_workers(1):
        for count in (6, 30):
            compare_with_numpy(records, count)
        files = [record.name for record in records[:6]]
        for preset in ("thesis", "strong"):
            model = gl.make_model("constellation", preset=preset)
            (seconds,), _ = measure_best_times(lambda model=model: model.fit(files, ["face"] * 6))
            print(f"| `{preset}`, one category from 6 files | {format_duration(seconds)} |")
