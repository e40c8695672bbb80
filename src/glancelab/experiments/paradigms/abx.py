"""Learning classes from feedback, then matching a probe X to one of two samples, A and B."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from glancelab.analysis.level_variables import DEGRADATION_VARIABLES
from glancelab.compute.seeds import make_rng
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.person import Person, Steps, compute_accuracy
from glancelab.experiments.photos import Photos
from glancelab.experiments.sampling import ShuffledSampler
from glancelab.experiments.settings import (
    Degrees,
    Name,
    NonNegativeCount,
    PositiveCount,
    Settings,
    setting,
)
from glancelab.experiments.staircases import run_staircases
from glancelab.experiments.trials import CROSS, Layer, Question, Trial
from glancelab.validation.parameters import Fraction
from glancelab.validation.settings import Several

_ONSET = (300.0,)
_FIXATION_CROSS = Layer("cross", CROSS, 0.6, end=_ONSET)


class MatchingTest(Settings):
    """One set of matching trials."""

    name: Name = setting("new exemplars", "The value of the column `test`.")
    samples: str | None = setting(
        None,
        "The image set for the samples A and B. By default, the images not used for training.",
        "new-class",
    )
    probes: str | None = setting(
        None, "The image set for the probe X. By default, that of the samples.", "fragments"
    )
    probe_scale: float = setting(
        1.0, "The size of the probe, as a fraction of the samples' size.", gt=0, le=1
    )
    trials: PositiveCount = setting(16, "The number of trials in this test.")


class AbxDesign(Settings):
    """The `[design]` table of `abx`."""

    images: str | None = setting(
        None, "A directory of class directories. Training, if any, uses half of each class."
    )
    classes: Several[str] = setting((), "The classes to use. By default, all.", ["cat", "dog"])
    training_blocks: NonNegativeCount = setting(
        1, "The maximum number of blocks in which images are named with feedback."
    )
    training_trials: PositiveCount = setting(12, "Trials per training block.")
    criterion: Fraction = setting(0.9, "Training ends after a block with at least this accuracy.")
    size_degrees: Degrees = setting(4.0, "The width of a sample or a training image.")
    tests: Several[MatchingTest] = setting(
        (MatchingTest(),), "The matching tests. Their trials are shuffled together.", min_length=1
    )


@dataclass(frozen=True)
class _Triplet:
    """A probe, a sample of its class, and a sample of another class."""

    test: MatchingTest
    probes: Photos
    probe_row: int
    samples: Photos
    match_row: int
    foil_row: int


class Abx(Paradigm):
    """Category training with feedback, followed by ABX matching tests."""

    Design = AbxDesign
    design: AbxDesign
    staircase_variables = tuple(DEGRADATION_VARIABLES)
    usual_threshold = 1.0
    model_limitations = "A model learns between blocks, from the trials that gave feedback."

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings."""
        values: dict[str, object] = {"blocks.practice": 0}
        if published:
            values |= {"training_blocks": 10, "training_trials": 40, "tests": [{"trials": 80}]}
        return values

    def prepare_design(self) -> None:
        """Split each class into training and test images, and draw every test's triplets."""
        design = self.design
        self.photos = self.read_photos(design.images)
        if missing_classes := set(design.classes) - set(self.photos.classes):
            raise self.make_error(
                "design.classes", f"the images have no class {min(missing_classes)!r}"
            )
        self.is_learned = design.training_blocks > 0
        self.is_adaptive = design.training_blocks > 1
        self._fixed_conditions = [cell for cell in self.conditions if not cell.staircase]
        self.slots = 2 * max(len(self._fixed_conditions), 1)
        self._training_rows = {}
        test_rows = {}
        for label in design.classes or self.photos.classes:
            rows = self.photos.rows_by_class[label]
            training_count = len(rows) // 2 if self.is_learned else 0
            self._training_rows[label] = rows[:training_count]
            test_rows[label] = rows[training_count:]
        if self.is_learned and not 2 <= len(test_rows) <= 20:
            raise self.make_error(
                "design.classes", f"training requires 2 to 20 classes; got {len(test_rows)}"
            )
        self._triplets_by_test = [self._draw_triplets(test, test_rows) for test in design.tests]
        catalog = self.experiment.text.catalog
        self.instructions = catalog.translate("abx.instructions")
        if self.is_learned:
            self.instructions = catalog.translate("abx.training", test=self.instructions)

    def _draw_triplets(
        self, test: MatchingTest, default_rows: dict[str, list[int]]
    ) -> list[_Triplet]:
        """Return the triplets of `test`, which are the same for every participant."""
        samples = self.read_photos(test.samples) if test.samples else self.photos
        sample_rows = samples.rows_by_class if test.samples else default_rows
        probe_side = max(round(self.experiment.display.pixels * test.probe_scale), 1)
        probes = self.read_photos(test.probes, side=probe_side) if test.probes else samples
        probe_rows = probes.rows_by_class if test.probes else sample_rows
        key = f"design.tests ({test.name})"
        if len(sample_rows) < 2:
            raise self.make_error(key, f"the samples need 2 classes; got {len(sample_rows)}")
        for label, rows in sample_rows.items():
            if len(rows) < 2:
                raise self.make_error(
                    key, f"class {label!r} needs 2 samples not used in training; got {len(rows)}"
                )
        if missing_classes := set(probe_rows) - set(sample_rows):
            raise self.make_error(key, f"probe class {min(missing_classes)!r} has no samples")

        rng = make_rng(self.experiment.seed, "triplets", test.name)
        samplers = {label: ShuffledSampler(rows, rng) for label, rows in probe_rows.items()}
        triplets = []
        for label in islice(cycle(samplers), test.trials):
            probe_row = samplers[label].sample_item()
            probe_digest = probes.images.images[probe_row].digest
            match_rows = [
                row
                for row in sample_rows[label]
                if samples.images.images[row].digest != probe_digest
            ]
            foil_label = str(rng.choice([other for other in sample_rows if other != label]))
            match_row = int(rng.choice(match_rows))
            foil_row = int(rng.choice(sample_rows[foil_label]))
            triplets.append(_Triplet(test, probes, probe_row, samples, match_row, foil_row))
        return triplets

    def _make_training_trial(self, row: int, feedback_count: int) -> Trial:
        target = Layer("target", self.photos.make_drawing(row), self.design.size_degrees, _ONSET)
        question = Question(
            "categorise",
            options=tuple(self._training_rows),
            truth=self.photos.get_label(row),
            opens=_ONSET,
            strength=(feedback_count + 1) / 8,
        )
        return Trial((_FIXATION_CROSS, target), (question,), feedback="lesson")

    def _make_matching_trial(
        self, triplet: _Triplet, condition: ConditionCell, is_match_left: bool
    ) -> Trial:
        left_row = triplet.match_row if is_match_left else triplet.foil_row
        right_row = triplet.foil_row if is_match_left else triplet.match_row
        size = self.design.size_degrees
        probe = triplet.probes.make_drawing(triplet.probe_row, condition)
        category = triplet.probes.get_label(triplet.probe_row)
        layers = (
            _FIXATION_CROSS,
            Layer("left", triplet.samples.make_drawing(left_row), size, _ONSET, x=-1.25 * size),
            Layer("target", probe, size * triplet.test.probe_scale, _ONSET),
            Layer("right", triplet.samples.make_drawing(right_row), size, _ONSET, x=1.25 * size),
        )
        catalog = self.experiment.text.catalog
        question = Question(
            "match",
            options=("left", "right"),
            truth="left" if is_match_left else "right",
            labels=(catalog.translate("abx.left"), catalog.translate("abx.right")),
            opens=_ONSET,
            samples={"left": "left", "right": "right"},
            category=category,
            strength=1.3,
        )
        columns = condition.columns | {
            "test": triplet.test.name,
            "category": category,
            "left": triplet.samples.names[left_row],
            "right": triplet.samples.names[right_row],
        }
        return Trial(layers, (question,), columns)

    def _make_matching_trials(self, triplets: Sequence[_Triplet], slot: int) -> list[Trial]:
        """Return a trial per triplet. Its index and `slot` counterbalance side and condition."""
        conditions = self._fixed_conditions or [INTACT_CELL]
        trials = []
        for index, triplet in enumerate(triplets):
            condition = conditions[(index // 4 + slot // 2) % len(conditions)]
            is_match_left = (index // 2 + slot) % 2 == 0
            trials.append(self._make_matching_trial(triplet, condition, is_match_left))
        return trials

    def _run_staircases(self, person: Person, triplets: Sequence[_Triplet]) -> Steps[None]:
        """Run each adaptive condition's staircase on the `triplets` of one test."""
        sampler = ShuffledSampler(triplets, person.rng)

        def make_trial(condition: ConditionCell) -> Trial:
            triplet = sampler.sample_item()
            trial = self._make_matching_trial(triplet, condition, bool(person.rng.integers(2)))
            name = f"{condition.name}, {triplet.test.name}"
            return replace(trial, values={**trial.values, "staircase": name})

        yield from run_staircases(person, self.conditions, make_trial, choice_count=2)

    def _run_training(self, person: Person) -> Steps[None]:
        design = self.design
        samplers = cycle(
            [ShuffledSampler(rows, person.rng) for rows in self._training_rows.values()]
        )
        for block in range(design.training_blocks):
            rows = [next(samplers).sample_item() for _ in range(design.training_trials)]
            feedback_count = block * design.training_trials
            trials = [
                self._make_training_trial(row, feedback_count) for row in person.shuffled(rows)
            ]
            outcomes = yield from person.block(trials, "training")
            if compute_accuracy(outcomes) >= design.criterion:
                break

    def session(self, person: Person) -> Steps[None]:
        """Train to the criterion, practise, then run the fixed trials and any staircases."""
        if self.is_learned:
            yield from self._run_training(person)
            translate = self.experiment.text.catalog.translate
            yield from person.read(translate("abx.test_title"), translate("abx.instructions"))
        if practice_count := self.experiment.blocks.practice:
            rows = self._training_rows if self.is_learned else self.photos.rows_by_class
            practice = MatchingTest(name="practice", trials=practice_count)
            triplets = self._draw_triplets(practice, rows)
            yield from person.run_practice(self._make_matching_trials(triplets, slot=0))
        if self._fixed_conditions:
            trials = []
            for triplets in self._triplets_by_test:
                trials += self._make_matching_trials(triplets, person.slot)
            yield from person.run(person.shuffled(trials))
        for triplets in self._triplets_by_test:
            yield from self._run_staircases(person, triplets)
