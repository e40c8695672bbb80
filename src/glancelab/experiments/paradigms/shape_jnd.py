"""Just-noticeable differences between polygons, by staircase (Renninger 2003, chapter 4)."""

from collections.abc import Mapping
from functools import partial
from itertools import cycle, islice, product
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.experiments.paradigm import Paradigm, Responder
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.settings import Degrees, PositiveCount, Settings, setting
from glancelab.experiments.staircase_rules import StaircaseRule
from glancelab.experiments.staircases import Staircase, StaircaseSpec, interleave_staircases
from glancelab.experiments.trials import CROSS, Drawing, Layer, Question, Trial
from glancelab.shape.outlines import as_pairs
from glancelab.shape.procrustes import compute_preshapes, perturb, shape_distance
from glancelab.shape.responses import decode_points, encode_columns
from glancelab.stimuli.silhouettes import draw_silhouette
from glancelab.validation.parameters import Positive
from glancelab.validation.settings import Several, validate_settings

_ONSET = (300.0,)
# The limits of a staircase, as Kendall shape distances.
_EASIEST_LEVEL = 0.3
_HARDEST_LEVEL = 0.003
# The number of different perturbations of a reference at one level.
_PERTURBATION_COUNT = 8


class ShapeJndDesign(Settings):
    """The `[design]` table of `shape-jnd`."""

    shapes: PositiveCount = setting(
        1, "The number of reference polygons. Each has one staircase per change and view."
    )
    corners: int = setting(4, "Corners per polygon.", ge=3, le=12)
    changes: Several[Literal["jitter", "affine"]] = setting(
        ("jitter", "affine"),
        "The perturbations that turn the reference into the foil: jitter or affine.",
        min_length=1,
    )
    views: Several[Literal["same", "smaller", "rotated"]] = setting(
        ("same",),
        "The views of both test shapes, relative to the reference: same, smaller or rotated.",
        min_length=1,
    )
    scale: float = setting(0.6, "The scale factor of the smaller view.", gt=0, le=1)
    rotation_degrees: float = setting(45.0, "The angle of the rotated view.", ge=-180, le=180)
    size_degrees: Degrees = setting(3.0, "The approximate width of the reference polygon.")
    start: float = setting(
        0.2, "The first level, as a Kendall shape distance.", ge=_HARDEST_LEVEL, le=_EASIEST_LEVEL
    )
    staircase: StaircaseRule = setting(
        StaircaseRule(reversals=6, max_trials=30), "The rule of every staircase."
    )


class LandmarkObserverSettings(Settings):
    """The settings of the observer "landmarks"."""

    noise: Positive = setting(
        0.02, "The standard deviation of each perceived corner, as a fraction of the centroid size."
    )


class _Cell(NamedTuple):
    shape_index: int
    change: str
    view: str

    @property
    def columns(self) -> dict[str, str]:
        """The trial-table columns that identify this cell's staircase."""
        name = f"shape {self.shape_index + 1}, {self.change}, {self.view}"
        return {"staircase": name, "condition": self.view, "test": self.change}


class ShapeJnd(Paradigm):
    """Participants match a reference polygon to its copy, against a perturbed foil."""

    Design = ShapeJndDesign
    design: ShapeJndDesign
    is_adaptive = True
    usual_threshold = 0.05
    model_limitations = (
        "A model answers each level that a staircase reached; its responses do not adapt the level."
    )

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings."""
        values: dict[str, object] = {"blocks.practice": 2}
        if published:
            values |= {
                "shapes": 4,
                "views": ("same", "smaller", "rotated"),
                "staircase": {},
                "display.calibration": "blind-spot",
            }
        return values

    def prepare_design(self) -> None:
        """Generate the references: regular polygons with random jitter in angle and radius."""
        translate = self.experiment.text.catalog.translate
        self.instructions = translate("shape_jnd.instructions")
        self._labels = (translate("shape_jnd.left"), translate("shape_jnd.right"))
        rng = make_rng(self.experiment.seed, "polygons")
        corner_count = self.design.corners
        jitter = rng.uniform(-0.2, 0.2, (self.design.shapes, corner_count))
        angles = 2 * np.pi * (np.arange(corner_count) + jitter + rng.random()) / corner_count
        radii = rng.uniform(0.7, 1, angles.shape)
        self._references = compute_preshapes(as_pairs(radii * np.exp(1j * angles)))

    def _make_drawing(self, corners: np.ndarray) -> Drawing:
        """Return the polygon, named by its complex `corners`. Equal sizes give no cue to shape."""
        side = self.experiment.display.pixels
        outline = corners * 0.26 * side * len(corners) ** 0.5 + (side - 1) / 2 * (1 + 1j)
        return Drawing(encode_columns(corners), partial(draw_silhouette, outline, side))

    def _get_view_transform(self, view: str) -> complex:
        """Return the factor that scales and rotates complex corners into `view`."""
        if view == "smaller":
            return self.design.scale
        if view == "rotated":
            return np.exp(1j * np.radians(self.design.rotation_degrees))
        return 1

    def _make_trial(self, person: Person, cell: _Cell, level: float) -> Trial:
        reference = self._references[cell.shape_index]
        perturbation = int(person.rng.integers(_PERTURBATION_COUNT))
        seed = [self.experiment.seed, cell.shape_index, perturbation]
        foil = perturb(as_pairs(reference), level, cell.change, seed) @ np.array([1, 1j])
        transform = self._get_view_transform(cell.view)
        match_side, foil_side = person.shuffled(["left", "right"])
        size = 1.6 * self.design.size_degrees
        layers = [
            Layer("cross", CROSS, 0.6, end=_ONSET),
            Layer("target", self._make_drawing(reference), size, _ONSET, y=0.55 * size),
        ]
        for side, corners in ((match_side, reference), (foil_side, foil)):
            x = (0.55 if side == "right" else -0.55) * size
            drawing = self._make_drawing(transform * corners)
            layers.append(Layer(side, drawing, size, _ONSET, x=x, y=-0.45 * size))
        question = Question(
            "match",
            options=("left", "right"),
            labels=self._labels,
            truth=match_side,
            opens=_ONSET,
            strength=level,
            samples={"left": "left", "right": "right"},
            category="polygon",
        )
        columns = {
            **cell.columns,
            "level": level,
            "varies": "riemannian",
            "source_image": f"shape {cell.shape_index + 1}",
            "stimulus": f"{cell.columns['staircase']}, {level:g}, {perturbation}, {match_side}",
        }
        return Trial(tuple(layers), (question,), columns)

    def _list_cells(self) -> list[_Cell]:
        changes = dict.fromkeys(self.design.changes)
        views = dict.fromkeys(self.design.views)
        return [_Cell(*cell) for cell in product(range(self.design.shapes), changes, views)]

    def _make_staircase(self) -> Staircase:
        return Staircase(self.design.staircase, self.design.start, _EASIEST_LEVEL, _HARDEST_LEVEL)

    def list_staircases(self, slot: int) -> list[StaircaseSpec]:
        """Return one staircase per shape, change and view. Its target is the reference shape."""
        return [
            StaircaseSpec(
                columns=cell.columns,
                initial=self._make_staircase(),
                images=(self._make_drawing(self._references[cell.shape_index]).name,),
                choice_count=2,
            )
            for cell in self._list_cells()
        ]

    def session(self, person: Person) -> Steps[None]:
        """Practise at the easiest level, then interleave the staircases."""
        cells = self._list_cells()
        practice_cells = islice(cycle(cells), self.experiment.blocks.practice)
        yield from person.run_practice(
            [self._make_trial(person, cell, _EASIEST_LEVEL) for cell in practice_cells]
        )
        staircases = {cell: self._make_staircase() for cell in cells}
        for cell, staircase in interleave_staircases(staircases, person):
            outcome = yield from person.show(self._make_trial(person, cell, staircase.level))
            if not outcome.voided:
                staircase.update(bool(outcome.correct[0]))

    def make_responder(self, name: str, settings: Mapping[str, object]) -> Responder | None:
        """Return the observer "landmarks", which compares the shapes of noisy corners."""
        if name != "landmarks":
            return None
        noise = validate_settings(LandmarkObserverSettings, settings, name).noise

        def select_nearest_shape(trial: Trial, question: Question) -> str:
            rng = make_rng(self.experiment.seed, "landmarks", trial.values["stimulus"])

            def perceive_corners(layer_name: str) -> np.ndarray:
                corners = as_pairs(decode_points(trial.get_drawings((layer_name,))[0].name))
                return corners + rng.normal(0, noise, corners.shape)

            reference = perceive_corners("target")
            distances = [
                shape_distance(reference, perceive_corners(side)) for side in question.options
            ]
            return question.options[int(np.argmin(distances))]

        return select_nearest_shape
