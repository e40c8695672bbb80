"""Van Horn (2011): whether a feature hierarchy learns the spatial relations of three dots."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Annotated, ClassVar, Literal, get_args

import numpy as np
from pydantic import Field

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.models.adapters import clone_with_seed, resolve_models
from glancelab.models.hmax.model import HmaxModel
from glancelab.models.protocols import Estimator
from glancelab.models.registry import configure_model
from glancelab.report.number_text import format_percent
from glancelab.report.page import Block, Section
from glancelab.report.studies.spatial_relations import (
    make_geometry_blocks,
    make_incremental_training_blocks,
    make_search_blocks,
    make_small_shift_blocks,
    make_stimulus_section,
    make_transfer_blocks,
    make_within_condition_blocks,
)
from glancelab.report.tables import format_parameters
from glancelab.stimuli.dots import ROTATED_ANGLES, ThreeDots
from glancelab.studies.dot_runs import Runner, Score
from glancelab.studies.findings import Findings, Row
from glancelab.studies.protocol import ModelSetting, Settings
from glancelab.validation.options import format_option
from glancelab.validation.parameters import Count, Counts

Part = Literal[1, 2, 3, "small-shift", "search", "geometry"]
_PARTS = get_args(Part)
# The thesis' accuracies.
HUMAN_ACCURACY = 0.99
SIMULATION_1 = {"plain": 0.95, "disc": 0.32, "rotated": 0.43, "both": 0.26}
SIMULATION_2 = {"plain": 0.95, "disc": 0.75, "rotated": 0.65, "both": 0.38}
SIMULATION_3 = 0.55
THESIS_TRAINING_SIZE = 60
# Table 3.2: each model's training images per class from each step of simulation 3.
STEP_COUNTS = (
    (60,),
    (30, 30),
    (10, 20, 30),
    (5, 10, 15, 30),
    (5, 5, 10, 10, 30),
    (5, 5, 5, 5, 10, 30),
    (5, 5, 5, 5, 5, 5, 30),
    (5, 5, 5, 5, 5, 5, 10, 20),
)
SEARCH_GRID: dict[str, tuple[float, ...]] = {
    "filter_size": tuple(range(7, 40, 2)),
    "inhibition": tuple(eighths / 8 for eighths in range(9)),
    "position_tolerance": (0.025, 0.05, 0.1, 0.2, 0.4, 0.7, 1.0),
    "scale_tolerance": tuple(range(9)),
}
GEOMETRIES = {
    "ours: disc 28, dots at 10-15": ThreeDots(),
    "disc 38, dots at 10-15": ThreeDots(disc_radius=38, wander=20),
    "disc 48 centred, dots at 18-26": ThreeDots(disc_radius=48, wander=0, span=(18, 26)),
    "disc 66 centred, dots at 18-26": ThreeDots(disc_radius=66, wander=0, span=(18, 26)),
}


@dataclass(frozen=True)
class _PartResult:
    title: str
    rows: list[Row]
    seconds: float
    make_blocks: Callable[[], list[Block]]
    remark: str = ""


@dataclass(frozen=True)
class SpatialRelationsStudy:
    """Transfer of a model between conditions of a four-class task on three dots.

    Parameters
    ----------
    model : str or estimator
        A name, `package.module:factory`, or an estimator. "hmax" has the thesis' preset.
    model_settings : dict
        Parameters of the model, as `MODEL.KEY`.
    parts : int, str or tuple
        The simulations to run.
    runs : int
        Repetitions, each on new images.
    train, test : int
        Images per class.
    sizes : int or tuple of int
        Training images per class in the part "small-shift".
    small_shift : float
        The middle dot's displacement in that part, as a fraction of the outer dots' distance.
    search_points : int
        The maximum number of values of each parameter in the part "search".
    """

    QUICK: ClassVar[Settings] = {
        "runs": 2,
        "train": 20,
        "test": 24,
        "sizes": (10, 40),
        "search_points": 3,
    }

    model: ModelSetting = "hmax"
    model_settings: dict[str, object] = field(default_factory=dict)
    parts: Part | Annotated[tuple[Part, ...], Field(min_length=1)] = _PARTS
    runs: Count = 10
    train: Count = THESIS_TRAINING_SIZE
    test: Count = 200
    sizes: Counts = (25, 50, 100, 200, 300)
    small_shift: Annotated[float, Field(gt=0, le=0.4)] = 0.15
    search_points: Annotated[int, Field(ge=2)] = 17

    def run(self, data: PathLike | None, seed: int) -> Findings:
        """Run the selected parts. The stimuli are generated, so `data` must be None."""
        if data is not None:
            raise GlancelabError(
                f"spatial-relations generates its stimuli; omit {format_option('data')}."
            )
        models = self._resolve_models()
        name, model = next(iter(models.items()))
        runner = Runner(self.runs, self.test, seed)
        part_functions = {
            "1": lambda: self._run_transfer(runner, models),
            "2": lambda: self._run_within_condition(runner, model),
            "3": lambda: self._run_incremental_training(runner, model),
            "small-shift": lambda: self._run_small_shifts(runner, models),
            "search": lambda: self._run_parameter_search(runner, model),
            "geometry": lambda: self._run_geometries(runner, model),
        }
        requested_parts = np.atleast_1d(self.parts).astype(str)
        parts = [part for part in part_functions if part in requested_parts]
        remarks = [
            "The thesis gives no stimulus dimensions. Ours were chosen so that HMAX fails as it "
            "does there, so agreement is a fit, not a replication; the part `geometry` shows how "
            "much depends on them. The thesis' figures for disc and rotated may be swapped.",
            f"Its 12 people scored {HUMAN_ACCURACY:.0%} in all four conditions of simulation 1.",
        ]
        if "search" in parts and not isinstance(model, HmaxModel):
            parts.remove("search")
            remarks.append(f"The parameter search is left out, since {name} is not hmax.")
        results = [part_functions[part]() for part in parts]
        is_comparable = self.train == THESIS_TRAINING_SIZE and _is_thesis_model(model)
        rows = [replace(row, comparable=is_comparable) for result in results for row in result.rows]
        remarks += [result.remark for result in results if result.remark]
        times = ", ".join(f"{result.title.lower()} {result.seconds:.0f} s" for result in results)
        summary = (
            f"{name}: {self.runs} runs, each with {self.train} training and {self.test} test "
            f"images per class, all newly generated; seed {seed}. Chance is 25%. "
            f"Wall time: {times}."
        )

        def make_sections() -> list[Section]:
            part_sections = [Section(result.title, result.make_blocks()) for result in results]
            return [make_stimulus_section(_make_transfer_conditions()), *part_sections]

        title = "Spatial relations of three dots (Van Horn 2011)"
        return Findings("spatial-relations", title, summary, rows, remarks, make_sections)

    def _resolve_models(self) -> dict[str, Estimator]:
        """Return the model under test, then the relational control."""
        requested = {"hmax": HmaxModel(preset="thesis")} if self.model == "hmax" else self.model
        models = resolve_models(requested, self.model_settings)
        if len(models) > 1:
            raise GlancelabError(f"spatial-relations takes one model at a time; got {len(models)}.")
        return models if "configural" in models else models | resolve_models("configural")

    def _run_transfer(self, runner: Runner, models: dict[str, Estimator]) -> _PartResult:
        """Run simulation 1: train on plain dots, and test in every condition."""
        tests = _make_transfer_conditions()
        learners = {name: (model, [(ThreeDots(), self.train)]) for name, model in models.items()}
        simulation = runner.run_simulation("Simulation 1", learners, tests)
        main_name = next(iter(models))
        rows = []
        for (name, test), score in simulation.scores.items():
            published = SIMULATION_1.get(test) if name == main_name else None
            rows.append(_make_score_row(f"Simulation 1, {name}: {test}", published, score))
        make_blocks = partial(make_transfer_blocks, simulation.scores, SIMULATION_1, HUMAN_ACCURACY)
        return _PartResult("Simulation 1", rows, simulation.seconds, make_blocks)

    def _run_within_condition(self, runner: Runner, model: Estimator) -> _PartResult:
        """Run simulation 2: train in each condition."""
        tests = _make_conditions(ThreeDots())
        learners = {name: (model, [(kind, self.train)]) for name, kind in tests.items()}
        simulation = runner.run_simulation("Simulation 2", learners, tests)
        scores = [simulation.scores[name, name] for name in tests]
        rows = [
            _make_score_row(
                f"Simulation 2, trained and tested on {name}", SIMULATION_2[name], score
            )
            for name, score in zip(tests, scores, strict=True)
        ]
        make_blocks = partial(make_within_condition_blocks, simulation.scores, SIMULATION_2)
        return _PartResult("Simulation 2", rows, simulation.seconds, make_blocks)

    def _run_incremental_training(self, runner: Runner, model: Estimator) -> _PartResult:
        """Run simulation 3: model k trains on a mix of the first k steps."""
        tests = _make_steps()
        learners = {}
        for counts in STEP_COUNTS:
            scaled = [max(round(count * self.train / THESIS_TRAINING_SIZE), 1) for count in counts]
            mix = list(zip(tests.values(), scaled, strict=False))
            learners[f"model {len(counts)}"] = (model, mix)
        simulation = runner.run_simulation("Simulation 3", learners, tests)
        rows = [
            _make_score_row(
                f"Simulation 3, {name} on its last step: {test}",
                SIMULATION_3 if name == "model 8" else None,
                simulation.scores[name, test],
            )
            for name, test in zip(learners, tests, strict=True)
        ]
        make_blocks = partial(make_incremental_training_blocks, simulation.scores)
        return _PartResult("Simulation 3", rows, simulation.seconds, make_blocks)

    def _run_small_shifts(self, runner: Runner, models: dict[str, Estimator]) -> _PartResult:
        """Measure learning curves in the hardest condition, with a small displacement."""
        kind = ThreeDots(disc=True, jaggedness=0.3, angles=(1, 180), shift=self.small_shift)
        sizes = np.unique(self.sizes).tolist()
        learners = {
            (name, size): (model, [(kind, size)])
            for name, model in models.items()
            for size in sizes
        }
        simulation = runner.run_simulation("Small shifts", learners, {"": kind})
        rows = [
            _make_score_row(f"Small shifts, {name}: {size} per class", None, score)
            for ((name, size), _), score in simulation.scores.items()
            if size in (sizes[0], sizes[-1])
        ]
        curves = {name: [simulation.scores[(name, size), ""] for size in sizes] for name in models}
        make_blocks = partial(make_small_shift_blocks, sizes, curves, self.small_shift)
        return _PartResult("Small shifts", rows, simulation.seconds, make_blocks)

    def _run_parameter_search(self, runner: Runner, model: Estimator) -> _PartResult:
        """Optimize one parameter at a time, then test the result on new images."""
        plain = ThreeDots()
        best_parameters: Settings = {"filter_size": 11}
        durations = []

        def score_candidates[Key: Hashable](
            name: str, candidates: dict[Key, Settings]
        ) -> dict[Key, Score]:
            learners = {
                key: (
                    configure_model(clone_with_seed(model, 0), "hmax", parameters),
                    [(plain, self.train)],
                )
                for key, parameters in candidates.items()
            }
            simulation = runner.run_simulation(name, learners, {"": plain})
            durations.append(simulation.seconds)
            return {key: score for (key, _), score in simulation.scores.items()}

        curves = {}
        for parameter, values in SEARCH_GRID.items():
            indices = np.unique(np.linspace(0, len(values) - 1, self.search_points).round())
            sampled_values = [values[int(index)] for index in indices]
            candidates = {value: best_parameters | {parameter: value} for value in sampled_values}
            curve = score_candidates(f"Searching {parameter}", candidates)
            curves[parameter] = curve
            best_parameters[parameter] = max(curve, key=lambda value: curve[value].accuracy)
        final_candidates: dict[str, Settings] = {
            "11-pixel filters": {"filter_size": 11},
            "27-pixel filters": {"filter_size": 27},
            "27-pixel filters, 8,150 features": {"filter_size": 27, "prototypes": 8150},
            "the best found": best_parameters,
        }
        scores = score_candidates("Testing the search's choice", final_candidates)
        remark = (
            f"The search chose {format_parameters(best_parameters)}. The thesis "
            "found 27-pixel filters about 60% better than 11-pixel ones; here they score "
            f"{format_percent(scores['27-pixel filters'].accuracy)} and "
            f"{format_percent(scores['11-pixel filters'].accuracy)}."
        )
        make_blocks = partial(make_search_blocks, curves, best_parameters)
        rows = [
            _make_score_row(f"Search, on new images: {name}", None, score)
            for name, score in scores.items()
        ]
        return _PartResult("Parameter search", rows, sum(durations), make_blocks, remark)

    def _run_geometries(self, runner: Runner, model: Estimator) -> _PartResult:
        """Repeat simulation 1 with other stimulus dimensions."""
        scores: dict[tuple[str, str], Score] = {}
        seconds = 0.0
        for name, plain in GEOMETRIES.items():
            learners = {name: (model, [(plain, self.train)])}
            tests = _make_conditions(plain)
            simulation = runner.run_simulation(f"Geometry, {name}", learners, tests)
            scores |= simulation.scores
            seconds += simulation.seconds
        rows = [
            _make_score_row(f"Transfer to the disc, {name}", None, scores[name, "disc"])
            for name in GEOMETRIES
        ]
        make_blocks = partial(make_geometry_blocks, scores, GEOMETRIES)
        return _PartResult("Geometry", rows, seconds, make_blocks)


def _make_conditions(plain: ThreeDots) -> dict[str, ThreeDots]:
    """Return the thesis' four conditions for the geometry `plain`."""
    rotated = replace(plain, angles=ROTATED_ANGLES)
    return {
        "plain": plain,
        "disc": replace(plain, disc=True),
        "rotated": rotated,
        "both": replace(rotated, disc=True),
    }


def _make_transfer_conditions() -> dict[str, ThreeDots]:
    conditions = _make_conditions(ThreeDots())
    return conditions | {"jagged, both": replace(conditions["both"], jaggedness=0.3)}


def _make_steps() -> dict[str, ThreeDots]:
    """Return the eight cumulative steps of simulation 3."""
    plain = ThreeDots(quadrant="lower-left")
    disc = replace(plain, disc=True)
    steps = {"plain": plain, "disc": disc}
    for jaggedness in (0.1, 0.2, 0.3):
        steps[f"jagged {jaggedness}"] = replace(disc, jaggedness=jaggedness)
    for rotation in (60, 120, 180):
        angles = (41 - rotation // 2, 40 + rotation // 2)
        steps[f"rotated {rotation}°"] = replace(steps["jagged 0.3"], angles=angles)
    return steps


def _is_thesis_model(model: Estimator) -> bool:
    """Return whether `model` has the effective parameters of the thesis' HMAX."""
    if not isinstance(model, HmaxModel):
        return False
    ignored_keys = ("preset", "random_state", "n_jobs", "device")
    actual = model.get_effective_params()
    expected = HmaxModel(preset="thesis").get_effective_params()
    return all(actual[key] == value for key, value in expected.items() if key not in ignored_keys)


def _make_score_row(measure: str, published: float | None, score: Score) -> Row:
    return Row(measure, published, score.accuracy, score.interval)
