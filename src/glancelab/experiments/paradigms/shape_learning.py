"""Inspecting a silhouette to learn it, then to recognise it (Renninger 2003, chapter 3)."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Literal, NamedTuple

import cv2
import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.experiments.paradigm import Paradigm, Responder
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.settings import Degrees, PositiveCount, Settings, setting
from glancelab.experiments.trials import CROSS, Drawing, Layer, Question, Times, Trial
from glancelab.shape.chords import OUTLINE_POINT_COUNT
from glancelab.shape.fixations import STRATEGIES, Viewer, compute_entropies
from glancelab.shape.outlines import fit_to_square, resample_outline
from glancelab.shape.responses import decode_points, encode_columns
from glancelab.stimuli.silhouettes import (
    EXTENT_FRACTION,
    MASKED_PARTS,
    MaskedPart,
    Silhouettes,
    draw_silhouette,
    mask_part,
    overlay_components,
    sample_component,
)
from glancelab.validation.settings import validate_settings

_PAUSE_MS = 500.0
_FIXATION_CROSS = Layer("cross", CROSS, 0.6, end=(_PAUSE_MS,))
_POINTER_RATE_HZ = 60
_SAMPLES_PER_FIXATION = 18
# A strategy responds "different" if a larger fraction of the learned edgelets is unmatched.
_MAX_UNMATCHED_FRACTION = 0.1


class ShapeLearningDesign(Settings):
    """The `[design]` table of `shape-learning`."""

    task: Literal["novel", "known"] = setting(
        "novel",
        "novel: learn a new shape, then judge whether the next one is the same. known: name a "
        "partly masked silhouette.",
    )
    images: str | None = setting(
        None,
        "A directory of silhouettes: components to overlay (novel), or classes to name (known).",
        "shapes",
    )
    trials: PositiveCount = setting(6, "The number of test trials.")
    viewing: Literal["pointer-window", "tracker"] = setting(
        "pointer-window",
        "pointer-window: the shape is blurred except around the pointer, which is recorded and is "
        "not gaze. tracker: the shape is unblurred, for use with an eye tracker.",
    )
    look_ms: float = setting(3000.0, "The duration for which a shape is shown.", gt=0, le=60_000)
    window_degrees: Degrees = setting(2.0, "The radius of the unblurred window.")
    size_degrees: Degrees = setting(12.5, "The longer extent of a shape.")
    choices: int = setting(4, "For known: the number of names offered.", ge=2, le=20)
    faces: Literal["left", "right", "up", "down"] = setting(
        "left", "For known: the direction in which the silhouettes face."
    )


class StrategySettings(Settings):
    """The settings of an observer that follows a fixation strategy."""

    fixations: PositiveCount = setting(4, "Fixations per shape.")


class _Scan(NamedTuple):
    viewer: Viewer
    fixations: np.ndarray


def _make_viewer(question: Question) -> Viewer:
    """Return a viewer of the question's outline, in degrees from the centre."""
    outline = decode_points(question.values["outline"])
    return Viewer((outline - 0.5 - 0.5j) * question.values["field_degrees"])


def _encode_pointer_path(question: Question, fixations: np.ndarray) -> str:
    """Return the response of a pointer that rests for 0.3 s at each of the `fixations`."""
    positions = fixations / question.values["field_degrees"] + 0.5 + 0.5j
    samples = np.repeat(positions, _SAMPLES_PER_FIXATION)
    return encode_columns(np.arange(len(samples)) / _POINTER_RATE_HZ, samples)


def _compute_unmatched_fraction(study: _Scan, test: _Scan) -> float:
    """Return the fraction of confidently learned edgelets with no similar one nearby in `test`."""
    study_posteriors = list(study.viewer.iterate_posteriors(study.fixations))[-1]
    test_posteriors = list(test.viewer.iterate_posteriors(test.fixations))[-1]
    is_learned = compute_entropies(study_posteriors) < 1
    is_near = np.abs(study.viewer.edgelets[is_learned, None] - test.viewer.edgelets) < 0.5
    is_similar = study_posteriors[is_learned] @ test_posteriors.T > 0.1
    is_matched = (is_near & is_similar).any(axis=1)
    return float(np.sum(~is_matched) / max(is_learned.sum(), 1))


def _blur_silhouette(pixels: np.ndarray) -> np.ndarray:
    small = cv2.resize(pixels, (48, 48), interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), 4), (96, 96))


class ShapeLearning(Paradigm):
    """Participants inspect silhouettes, then make a same/different or a naming response."""

    Design = ShapeLearningDesign
    design: ShapeLearningDesign
    usual_threshold = 1.0
    model_limitations = "A strategy makes a fixed number of fixations, and has no durations."

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings."""
        values: dict[str, object] = {"blocks.practice": 1, "display.pixels": 400}
        if published:
            values |= {"trials": 200, "blocks.size": 50, "display.calibration": "blind-spot"}
        return values

    def prepare_design(self) -> None:
        """Read the silhouettes, check that they suffice, and compose the instructions."""
        design = self.design
        self._shapes = self.read_silhouettes(design.images)
        self._get_trial = cache(self._make_trial)
        self._trial_count = self.experiment.blocks.practice + design.trials
        if design.task == "known":
            self._check_naming_shapes()
            self.slots = len(MASKED_PARTS)
        translate = self.experiment.text.catalog.translate
        names = (design.viewing.replace("-", "_"), design.task)
        self.instructions = "\n\n".join(translate(f"shape_learning.{name}") for name in names)
        self._labels = (translate("shape_learning.same"), translate("shape_learning.different"))

    def _check_naming_shapes(self) -> None:
        shapes = self._shapes
        class_count = 0 if shapes is None else len(set(shapes.labels))
        if shapes is None or class_count < self.design.choices:
            raise self.make_error(
                "design.images",
                f"known needs silhouettes of {self.design.choices} classes; got {class_count}",
            )
        if len(shapes.names) < self._trial_count:
            raise self.make_error(
                "design.trials",
                f"with practice it needs {self._trial_count} silhouettes; got {len(shapes.names)}",
            )

    def _make_inspection(
        self,
        layer_name: str,
        task: str,
        shape_name: str,
        outline: np.ndarray,
        onset: Times,
        masked_part: MaskedPart = "none",
    ) -> tuple[list[Layer], Question]:
        """Return the layers that show one shape, and the question that records the pointer."""
        design = self.design
        side = self.experiment.display.pixels
        outline = fit_to_square(outline, side, EXTENT_FRACTION)
        width = design.size_degrees / EXTENT_FRACTION
        draw_intact = partial(draw_silhouette, outline, side)

        def draw_shape() -> np.ndarray:
            if masked_part == "none":
                return draw_intact()
            return mask_part(draw_intact(), outline, masked_part, design.faces)

        drawing = Drawing(shape_name, draw_intact, shape_name)
        if masked_part != "none":
            masked_name = f"{shape_name}, {masked_part} masked"
            drawing = Drawing(masked_name, draw_shape, shape_name, original=drawing)
        layers = [Layer(layer_name, drawing, width, onset, (*onset, design.look_ms))]
        window_radius = 0.0
        if design.viewing == "pointer-window":
            window_radius = design.window_degrees / width
            blurred = Drawing(f"{drawing.name}, blurred", lambda: _blur_silhouette(draw_shape()))
            layers.append(replace(layers[0], name=f"{layer_name} veil", content=blurred))
        question = Question(
            task,
            "window",
            opens=onset,
            timeout_ms=design.look_ms,
            targets=(layer_name,),
            extra={"radius": window_radius},
            values={
                "outline": encode_columns(
                    (resample_outline(outline, 2 * OUTLINE_POINT_COUNT) + 0.5 + 0.5j) / side
                ),
                "field_degrees": width,
                "viewing": design.viewing,
            },
        )
        return layers, question

    def _make_same_different_trial(self, index: int) -> Trial:
        """Return a trial with two overlaid components, of which odd trials then replace one."""
        rng = make_rng(self.experiment.seed, "novel", index)
        is_same = index % 2 == 0
        common, original, replacement = (sample_component(self._shapes, rng) for _ in range(3))
        study_name = f"novel {index}"
        study_layers, study_question = self._make_inspection(
            "study", "learning", study_name, overlay_components(common, original), (_PAUSE_MS,)
        )
        test_name = study_name if is_same else f"{study_name}, changed"
        test_outline = overlay_components(common, original if is_same else replacement)
        test_onset = (_PAUSE_MS, self.design.look_ms, _PAUSE_MS)
        test_layers, test_question = self._make_inspection(
            "target", "recognition", test_name, test_outline, test_onset
        )
        judgement = Question(
            "same",
            options=("same", "different"),
            labels=self._labels,
            truth="same" if is_same else "different",
            opens=(*test_onset, self.design.look_ms),
            strength=1.3,
        )
        layers = (_FIXATION_CROSS, *study_layers, *test_layers)
        return Trial(layers, (study_question, test_question, judgement))

    def _make_naming_trial(self, shapes: Silhouettes, index: int, slot: int) -> Trial:
        seed = self.experiment.seed
        row = make_rng(seed, "known").permutation(len(shapes.names))[index]
        label = shapes.labels[row]
        masked_part = MASKED_PARTS[(index + slot) % len(MASKED_PARTS)]
        foils = make_rng(seed, "foils", row).permutation(sorted(set(shapes.labels) - {label}))
        layers, inspection = self._make_inspection(
            "target",
            "recognition",
            shapes.names[row],
            shapes.load_outline(row),
            (_PAUSE_MS,),
            masked_part,
        )
        naming = Question(
            "name",
            options=tuple(sorted([label, *foils[: self.design.choices - 1].tolist()])),
            truth=label,
            opens=(_PAUSE_MS, self.design.look_ms),
            strength=1.3,
        )
        return Trial((_FIXATION_CROSS, *layers), (inspection, naming), {"condition": masked_part})

    def _make_trial(self, index: int, slot: int) -> Trial:
        if self._shapes is None or self.design.task == "novel":
            return self._make_same_different_trial(index)
        return self._make_naming_trial(self._shapes, index, slot)

    def session(self, person: Person) -> Steps[None]:
        """Practise, then run the test trials in random order."""
        practice_count = self.experiment.blocks.practice
        is_naming = self._shapes is not None and self.design.task == "known"
        index_limit = len(self._shapes.names) if self._shapes and is_naming else math.inf
        # Trials whose indices differ by a multiple of this have the same truth or masked part.
        period = len(MASKED_PARTS) if is_naming else 2
        trials = [self._get_trial(index, person.slot) for index in range(self._trial_count)]
        indices_by_layers = {trial.layers: index for index, trial in enumerate(trials)}

        def make_replacement(voided_trial: Trial) -> Trial | None:
            """Return a trial of the same kind with an unused shape, if one is left."""
            index = indices_by_layers[voided_trial.layers]
            while index in indices_by_layers.values():
                index += period
            if index >= index_limit:
                return None
            trial = self._get_trial(index, person.slot)
            indices_by_layers[trial.layers] = index
            return trial

        yield from person.run_practice(trials[:practice_count])
        yield from person.run(person.shuffled(trials[practice_count:]), again=make_replacement)

    def get_training_examples(self) -> dict[str, tuple[Drawing, str]]:
        """Return (drawing, label) for every unmasked silhouette of the naming task, by name."""
        shapes = self._shapes
        side = self.experiment.display.pixels
        if shapes is None or self.design.task == "novel":
            raise self.make_error(
                "design.task", f"novel shapes need one of the observers {', '.join(STRATEGIES)}"
            )

        def draw_shape(row: int) -> np.ndarray:
            return draw_silhouette(
                fit_to_square(shapes.load_outline(row), side, EXTENT_FRACTION), side
            )

        return {
            name: (Drawing(name, partial(draw_shape, row), name), shapes.labels[row])
            for row, name in enumerate(shapes.names)
        }

    def simulate_response(
        self, question: Question, trial: Trial, knows: bool, rng: np.random.Generator
    ) -> str:
        """Return a pointer path through five random points of the outline."""
        return _encode_pointer_path(question, rng.choice(_make_viewer(question).outline, 5))

    def make_responder(self, name: str, settings: Mapping[str, object]) -> Responder | None:
        """Return the observer that follows the fixation strategy `name`, if it is one."""
        if name not in STRATEGIES:
            return None
        if self.design.task == "known":
            raise self.make_error(
                "design.task", f"the strategy {name!r} cannot name shapes; use an image model"
            )
        fixation_count = validate_settings(StrategySettings, settings, name).fixations

        def scan_outline(question: Question) -> _Scan:
            viewer = _make_viewer(question)
            rng = make_rng(self.experiment.seed, question.task, question.values["outline"])
            return _Scan(viewer, viewer.plan_fixations(name, fixation_count, rng))

        def answer_question(trial: Trial, question: Question) -> str:
            if question.kind == "window":
                return _encode_pointer_path(question, scan_outline(question).fixations)
            study, test = map(scan_outline, trial.questions[:2])
            is_different = _compute_unmatched_fraction(study, test) > _MAX_UNMATCHED_FRACTION
            return "different" if is_different else "same"

        return answer_question
