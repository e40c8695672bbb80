"""The trials, blocks and training schedule of the dual task."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.paradigms.dual_task.design import DualTaskDesign
from glancelab.experiments.paradigms.dual_task.displays import (
    CENTRAL_DEGREES,
    BlockSpec,
    DiscTask,
    LetterTask,
    PeripheralTask,
    make_central_letters,
)
from glancelab.experiments.paradigms.dual_task.photographs import PhotographTask, read_pools
from glancelab.experiments.person import Person, Steps, compute_accuracy
from glancelab.experiments.settings import Experiment
from glancelab.experiments.staircases import adapt_soa
from glancelab.experiments.trials import CROSS, Layer, Question, Trial

# The SOA in milliseconds of the tasks "central" and "peripheral".
type Soas = dict[str, float]

# From the onset of the central letters.
_PERIPHERAL_ONSET_MS = 53.0
_SHORT_CENTRAL_REDUCTION_MS = 66
_CENTRAL_DISPLAY_COUNT = 200
# Training ends after this many rounds with unchanged SOAs, if the central SOA is below the limit.
_STABLE_ROUND_COUNT = 3
_TRAINED_SOA_LIMIT_MS = 250
# (test blocks per task, trials per block), where the thesis differs from (12, 96).
_PUBLISHED_LENGTHS = {
    "grey": (15, 96),
    "two-images": (15, 48),
    "four-discs": (18, 96),
    "letter-rotations": (30, 96),
}
_TASKS = ("central", "peripheral", "dual")


class DualTask(Paradigm):
    """A central letter task and a peripheral go/no-go task, each alone and both together."""

    Design = DualTaskDesign
    design: DualTaskDesign
    slots = len(_TASKS)
    usual_threshold = 55.0
    model_limitations = (
        "A model has no durations, no periphery and no attention to divide: it answers each "
        "unmasked target by itself, identically in single and dual blocks."
    )
    _make_peripheral_task: Callable[[DualTaskDesign, np.random.Generator], PeripheralTask]

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings of `design["variant"]`."""
        variant = design.get("variant", "photograph" if design.get("images") else "letter")
        values = {"variant": variant, "blocks.practice": 0, "display.colour": variant != "grey"}
        if not published:
            return values
        block_count, trial_count = _PUBLISHED_LENGTHS.get(str(variant), (12, 96))
        return values | {
            "test_blocks": block_count,
            "trials_a_block": trial_count,
            "training_blocks": 50,
            "blocks_a_day": 10,
            "central_soa_ms": 500,
            "display.calibration": "blind-spot",
            "display.distance_cm": 100,
        }

    def prepare_design(self) -> None:
        """Validate the SOAs, and select the peripheral task of the variant."""
        design = self.design
        self.instructions = self.experiment.text.catalog.translate("dual_task.instructions")
        min_soas = _get_min_soas(design)
        for task, soa_ms in _get_initial_soas(design).items():
            if soa_ms < min_soas[task]:
                raise self.make_error(
                    f"design.{task}_soa_ms",
                    f"it must be at least {min_soas[task]:g}, so that the mask follows the "
                    f"peripheral exposure; got {soa_ms:g}",
                )
        self.is_adaptive = design.training_blocks > 0
        match design.variant:
            case "letter" | "letter-rotations":
                self._make_peripheral_task = LetterTask
            case "disc" | "four-discs":
                self._make_peripheral_task = DiscTask
            case _:
                test_pool, training_pool = read_pools(self, design)
                self._make_peripheral_task = partial(
                    PhotographTask,
                    test_pool=test_pool,
                    training_pool=training_pool,
                    conditions=self.conditions,
                    labels=self.experiment.text.labels,
                )

    def list_durations(self) -> Iterable[float]:
        """Return the two central SOAs of "short-central"; other variants compare none."""
        if self.design.variant != "short-central":
            return ()
        soa_ms = self.design.central_soa_ms
        return (soa_ms, soa_ms - _SHORT_CENTRAL_REDUCTION_MS)

    def session(self, person: Person) -> Steps[None]:
        """Practise, train each single task, then run the test blocks at the trained SOAs."""
        peripheral_task = self._make_peripheral_task(self.design, person.rng)
        schedule = _Schedule(self.design, person, peripheral_task, self.experiment)
        soas = _get_initial_soas(self.design)
        if practice_count := self.experiment.blocks.practice:
            yield from schedule.run_block("dual", "practice", 0, soas, trial_count=practice_count)
        soas = yield from schedule.run_training(soas)
        yield from schedule.run_tests(soas)


def _get_initial_soas(design: DualTaskDesign) -> Soas:
    return {"central": design.central_soa_ms, "peripheral": design.peripheral_soa_ms}


def _get_min_soas(design: DualTaskDesign) -> Soas:
    return {"central": _PERIPHERAL_ONSET_MS + design.exposure_ms, "peripheral": design.exposure_ms}


class _Schedule:
    """Generates one participant's blocks, and divides them into days."""

    def __init__(
        self,
        design: DualTaskDesign,
        person: Person,
        peripheral_task: PeripheralTask,
        experiment: Experiment,
    ) -> None:
        self._design = design
        self._person = person
        self._peripheral_task = peripheral_task
        self._seed = experiment.seed
        self._catalog = experiment.text.catalog
        self._min_soas = _get_min_soas(design)
        self._block_count = 0

    def run_training(self, initial_soas: Soas) -> Steps[Soas]:
        """Alternate the single tasks, shortening their SOAs, and return the final SOAs."""
        soas = dict(initial_soas)
        stable_round_count = 0
        for index in range(self._design.training_blocks):
            previous_soas = dict(soas)
            for task in soas:
                accuracy = yield from self.run_block(task, "training", index, soas)
                frame_ms = self._person.frame_ms
                soas[task] = adapt_soa(soas[task], accuracy, frame_ms, self._min_soas[task])
            stable_round_count = stable_round_count + 1 if soas == previous_soas else 0
            is_stable = stable_round_count >= _STABLE_ROUND_COUNT
            if is_stable and soas["central"] < _TRAINED_SOA_LIMIT_MS:
                break
        return soas

    def run_tests(self, soas: Soas) -> Steps[None]:
        """Run rounds of the three tasks, in a Latin square over rounds and slots."""
        for index in range(self._design.test_blocks):
            for position in range(len(_TASKS)):
                task = _TASKS[(self._person.slot + index + position) % len(_TASKS)]
                yield from self.run_block(task, "test", index, soas)
            if self._design.variant == "short-central":
                soa_ms = soas["central"] - _SHORT_CENTRAL_REDUCTION_MS
                short_soas = soas | {"central": max(soa_ms, self._min_soas["central"])}
                yield from self.run_block(
                    "central", "test", index, short_soas, central_condition="shortened"
                )

    def run_block(
        self,
        task: str,
        phase: str,
        index: int,
        soas: Soas,
        *,
        trial_count: int | None = None,
        central_condition: str | None = None,
    ) -> Steps[float]:
        """Run block `index` of `task` in `phase`, and return the accuracy of first responses."""
        person = self._person
        blocks_per_day = self._design.blocks_a_day
        if self._block_count and blocks_per_day and self._block_count % blocks_per_day == 0:
            yield from person.start_next_day()
        self._block_count += 1
        # A central block ignores the periphery, so it must not use up test photographs.
        block = BlockSpec(index, uses_training_stimuli=phase != "test" or task == "central")
        yield from self._show_instructions(task, block)
        # By `id`. The entry holds the trial too, so that its `id` is never reused.
        cells_by_trial: dict[int, tuple[int, Trial]] = {}

        def make_trial(cell: int) -> Trial:
            trial = self._make_trial(task, block, cell, soas, central_condition)
            cells_by_trial[id(trial)] = (cell, trial)
            return trial

        def make_replacement(voided_trial: Trial) -> Trial:
            cell, _ = cells_by_trial[id(voided_trial)]
            return make_trial(cell)

        cells = person.shuffled(range(trial_count or self._design.trials_a_block))
        trials = [make_trial(cell) for cell in cells]
        outcomes = yield from person.block(trials, phase, again=make_replacement)
        return compute_accuracy(outcomes)

    def _show_instructions(self, task: str, block: BlockSpec) -> Steps[None]:
        """Show what to report in a block of `task`, with an example for each response."""
        translate = self._catalog.translate
        drawings = {}
        if task != "peripheral":
            for name, has_odd_letter in (("same", False), ("different", True)):
                drawings[name], _ = make_central_letters(has_odd_letter, 0, self._seed)
        if task != "central":
            drawings |= self._peripheral_task.make_examples(block)
        target = self._peripheral_task.describe_target(block, self._catalog)
        yield from self._person.read(
            translate(f"dual_task.{task}_title"),
            translate(f"dual_task.{task}", target=target),
            [(image, translate(f"dual_task.example_{name}")) for name, image in drawings.items()],
        )

    def _make_trial(
        self, task: str, block: BlockSpec, cell: int, soas: Soas, central_condition: str | None
    ) -> Trial:
        """Return a trial. Eight consecutive values of `cell` cross its three binary factors."""
        rng = self._person.rng
        peripheral_task = self._peripheral_task
        has_odd_letter = cell // 2 % 2 == 0
        display = peripheral_task.sample_display(
            block, has_target=cell % 2 == 0, is_odd=(cell // 4 + cell // 2) % 2 == 1
        )
        onset = (float(rng.integers(200, 401)),)
        display_number = int(rng.integers(_CENTRAL_DISPLAY_COUNT))
        letters, letter_masks = make_central_letters(has_odd_letter, display_number, self._seed)

        central_soa_ms = soas["central"]
        mask_onset = (*onset, central_soa_ms)
        mask_offset = (*mask_onset, self._design.mask_ms)
        peripheral_onset = (*onset, _PERIPHERAL_ONSET_MS)
        peripheral_soa_ms = min(soas["peripheral"], central_soa_ms - _PERIPHERAL_ONSET_MS)
        layers = (
            Layer("cross", CROSS, 1, end=onset),
            Layer("letters", letters, CENTRAL_DEGREES, onset, mask_onset),
            Layer("letter masks", letter_masks, CENTRAL_DEGREES, mask_onset, mask_offset),
            *peripheral_task.make_layers(display, peripheral_onset, peripheral_soa_ms, mask_onset),
        )
        peripheral = peripheral_task.make_question(display, peripheral_onset, peripheral_soa_ms)
        translate = self._catalog.translate
        peripheral = replace(peripheral, extra={"title": translate("dual_task.peripheral_mark")})
        central = Question(
            "central",
            options=("same", "different"),
            labels=(translate("dual_task.same"), translate("dual_task.different")),
            keys=("s", "d"),
            extra={"title": translate("dual_task.central_mark")},
            opens=mask_offset,
            truth="different" if has_odd_letter else "same",
            targets=("letters",),
            mask="letter masks",
            strength=central_soa_ms / 3,
            values={"duration_ms": central_soa_ms},
        )
        if central_condition is not None:
            central = replace(central, values={**central.values, "condition": central_condition})
        questions = {
            "central": (central,),
            "peripheral": (peripheral,),
            "dual": (peripheral, central),
        }
        columns = {
            "attention": "dual" if task == "dual" else "single",
            "variant": self._design.variant,
        }
        return Trial(layers, questions[task], columns, begins="hold", background=0)
