"""A researcher's own trials, from a table of images, times, positions and answers."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from glancelab.data.image_records import open_images
from glancelab.data.image_sets import ImageSet
from glancelab.data.images import as_float, as_grey, decode_image, rescale_image
from glancelab.data.tables.values import NUMBER_PATTERN
from glancelab.data.trial_table import ODD_ONE_OUT_TASK, RATING_TASK, SIMILARITY_TASK, TARGET_NAMES
from glancelab.errors import GlancelabError, format_list
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.paradigms.photo_task import make_cross
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.photos import Photos
from glancelab.experiments.settings import Degrees, Milliseconds, Name, Settings, setting
from glancelab.experiments.trial_lists import ListedImage, ListedTrial, read_trial_list
from glancelab.experiments.trials import Drawing, Layer, Question, Times, Trial
from glancelab.validation.options import format_option
from glancelab.validation.settings import Several

_MAX_CHOICE_COUNT = 20
# The numbers of targets that each operation takes; "classify" takes any.
_TARGET_COUNTS = {"same-class": (2,), "same-image": (2,), "odd": (3,), "rate": (1, 2)}
_CHOICE_COUNTS = {"same-class": 2, "same-image": 2, "odd": 3}
# The strength of an unlimited exposure, for simulated observers.
_UNLIMITED_STRENGTH_MS = 80.0


class TrialListDesign(Settings):
    """The `[design]` table of `trial-list`."""

    images: str | None = setting(
        None, "The trial list: a table with one row per image, whose paths are relative to it."
    )
    choices: Several[Name] = setting(
        (),
        "The choices of trials that have none in the list. By default, all of the list's answers.",
        ["yes", "no"],
    )
    operation: Literal["classify", "same-class", "same-image", "odd", "rate"] = setting(
        "classify",
        "The task, for models and the analysis: classify; same-class or same-image (the first "
        "choice means same); odd (a choice per image); or rate (numbers, from low to high).",
    )
    targets: Several[str] = setting(
        (),
        "For models: the classes that the first of two choices, or a high rating, stands for.",
        ["animal"],
    )
    prompt: str = setting("", "The question of trials that have none in the list.")
    size_degrees: Degrees = setting(8.0, "The width of images that have no size in the list.")
    cross_ms: Milliseconds = setting(500.0, "The duration of the fixation cross.")
    shuffle: bool = setting(False, "Give each participant the test trials in a random order.")


class UncroppedPhotos(Photos):
    """Images that keep their own aspect ratios, with a longer side of `side` pixels."""

    def load_intact(self, row: int) -> np.ndarray:
        """Return image `row`, resized, with values in [0, 1]."""
        pixels = as_float(decode_image(self.images.images[row].source))
        pixels = rescale_image(pixels, max(self.size) / max(pixels.shape[:2])).clip(0, 1)
        return pixels if self.colour else as_grey(pixels)


class TrialList(Paradigm):
    """Presents the trials of a table. Conditions, if any, are counterbalanced over them."""

    Design = TrialListDesign
    design: TrialListDesign

    @classmethod
    def get_preset(cls, published: bool, design: object, path: Path) -> dict[str, object]:
        """Return no practice trials, since the list states its own."""
        return {"blocks.practice": 0}

    def prepare_design(self) -> None:
        """Read the list and its images, and validate every trial."""
        images = self.design.images
        path = Path(os.path.normpath(self.path.parent.resolve() / (images or "")))
        if not path.is_file():
            raise self.make_error(
                "design.images",
                f"{images or 'the trial list'} is not a file; pass a table with the columns image "
                f"and answer as {format_option('images')}",
            )
        trials = read_trial_list(path)
        self._check_conditions(trials)
        self._trials = self._complete_trials(trials)
        self._read_images()
        self.slots = len(self.conditions)
        self.instructions = self.experiment.text.catalog.translate("trial_list.instructions")

    def _check_conditions(self, trials: Sequence[ListedTrial]) -> None:
        if all(trial.is_practice for trial in trials):
            raise self.make_error("design.images", "every trial of the list is a practice trial")
        if any(condition.needs_set for condition in self.experiment.conditions):
            raise self.make_error(
                "conditions",
                "match_spectrum and match_luminance need images of one size; match the files first",
            )
        names = {name for trial in trials for name in trial.columns} & {"condition", "level"}
        if names and self.conditions != (INTACT_CELL,):
            raise self.make_error(
                "conditions", f"the trial list has its own column {min(names)}; rename that column"
            )

    def _complete_trials(self, trials: Sequence[ListedTrial]) -> list[ListedTrial]:
        """Fill in each trial's choices and answer, and each image's class."""
        design = self.design
        is_by_class = design.operation == "classify" and not design.targets
        if is_by_class and not any(trial.answer for trial in trials):
            trials = [
                replace(trial, answer=trial.targets[0].label) if len(trial.targets) == 1 else trial
                for trial in trials
            ]
        answers = tuple(sorted({trial.answer for trial in trials if trial.answer}))
        # Elsewhere the order of the choices has a meaning, so it must be stated.
        default_choices = design.choices or (answers if is_by_class else ())
        completed = []
        for trial in trials:
            choices = trial.choices or default_choices
            spellings = {choice.casefold(): choice for choice in choices}
            answer = trial.answer and spellings.get(trial.answer.casefold(), trial.answer)
            own_label = answer if is_by_class and len(trial.targets) == 1 else None
            images = tuple(
                replace(image, label=own_label or image.label or image.file.parent.name)
                for image in trial.images
            )
            completed.append(replace(trial, choices=choices, answer=answer, images=images))
            if problem := self._find_problem(completed[-1]):
                raise GlancelabError(f"{trial.location}: {problem}")
        return completed

    def _find_problem(self, trial: ListedTrial) -> str:
        """Return why `trial` cannot be presented, or "" if it can."""
        operation = self.design.operation
        choices = trial.choices
        listed_choices = format_list(choices, 5) or "none"
        target_count = len(trial.targets)
        if not 2 <= len(set(choices)) == len(choices) <= _MAX_CHOICE_COUNT:
            return (
                f"a trial needs 2 to {_MAX_CHOICE_COUNT} distinct choices; got {listed_choices}. "
                "Set design.choices, or add a column `choices` with values such as yes|no."
            )
        if trial.answer and trial.answer not in choices:
            return f"the answer {trial.answer!r} is not among the choices {listed_choices}."
        if target_count == 0:
            return "the trial has no row whose `role` is target."
        if target_count not in _TARGET_COUNTS.get(operation, (target_count,)):
            expected = " or ".join(map(str, _TARGET_COUNTS[operation]))
            return f"operation = {operation!r} needs {expected} target images; got {target_count}."
        has_two_choices = operation == "classify" and self.design.targets
        expected_count = 2 if has_two_choices else _CHOICE_COUNTS.get(operation, len(choices))
        if len(choices) != expected_count:
            return f"this task needs {expected_count} choices; got {listed_choices}."
        if operation == "rate" and not _is_ascending_scale(choices):
            return f"the choices of a rating must be ascending numbers; got {listed_choices}."
        for image in trial.images:
            if not image.file.is_file():
                return f"there is no image {image.file}. Paths are relative to the trial list."
        return ""

    def _read_images(self) -> None:
        """Read each file once. A file that is a target has the class that it has as one."""
        images = [image for trial in self._trials for image in trial.images]
        targets = [image for image in images if image.role == "target"]
        labels = {image.file: str(image.label) for image in [*images, *targets]}
        self._classes = sorted({str(image.label) for image in targets})
        if unknown := sorted(set(self.design.targets) - set(self._classes)):
            raise self.make_error(
                "design.targets",
                f"no image has the class {unknown[0]!r}; the classes are "
                f"{format_list(self._classes, 10)}",
            )
        records = dict(zip(labels, open_images(list(labels)), strict=True))
        # Files with equal pixels are one image.
        files = list({record.digest: file for file, record in reversed(records.items())}.values())
        files.reverse()
        image_set = ImageSet(
            str(self.design.images),
            [records[file] for file in files],
            np.array([labels[file] for file in files]),
        )
        self.photos = self.read_photos(
            self.design.images, image_set=image_set, photos_class=UncroppedPhotos
        )
        rows = {records[file].digest: row for row, file in enumerate(files)}
        self._rows = {file: rows[record.digest] for file, record in records.items()}
        self._aspects = [np.divide(*records[file].signature["shape"][::-1]) for file in files]

    def get_image_digests(self) -> dict[str, str]:
        """Add a digest of the trials, so that editing the list counts as a change of design."""
        # Databases store the digest, so it depends on values only, not on paths or field names.
        contents: list[list[object]] = []
        for trial in self._trials:
            contents.append([trial.answer, trial.choices, trial.is_practice, trial.timeout_ms])
            contents.append([trial.prompt, sorted(trial.columns.items())])
            for image in trial.images:
                contents.append([self._rows[image.file], image.role, image.onset_ms])
                contents.append([image.duration_ms, image.x, image.y, image.size])
        digest = hashlib.sha256(json.dumps(contents).encode()).hexdigest()
        return super().get_image_digests() | {"the trial list": digest}

    def get_training_examples(self) -> dict[str, tuple[Drawing, str]]:
        """Return the images that are targets. Masks and context have no class to learn."""
        return {
            self.photos.names[row]: (self.photos.make_drawing(row), self.photos.get_label(row))
            for trial in self._trials
            for row in (self._rows[image.file] for image in trial.targets)
        }

    def list_durations(self) -> Iterable[float]:
        """Return the durations of the targets."""
        targets = (image for trial in self._trials for image in trial.targets)
        return {image.duration_ms for image in targets if image.duration_ms}

    def _get_size(self, image: ListedImage, images: Sequence[ListedImage]) -> tuple[float, float]:
        """Return the width and height. A mask without a size covers the targets at its position."""
        if image.role == "mask" and image.size is None:
            sizes = [
                self._get_size(other, images)
                for other in images
                if other.role == "target" and (other.x, other.y) == (image.x, image.y)
            ]
            if sizes:
                widths, heights = zip(*sizes, strict=True)
                return max(widths), max(heights)
        width = image.size or self.design.size_degrees
        return width, float(width / self._aspects[self._rows[image.file]])

    def _make_layers(self, images: Sequence[ListedImage], cell: ConditionCell) -> list[Layer]:
        """Return one layer per image. One that starts when another ends leaves no blank frame."""
        cross_end = (self.design.cross_ms,)
        times: dict[float, Times] = {0.0: cross_end}
        for image in sorted(images, key=lambda image: image.onset_ms):
            start = times.setdefault(image.onset_ms, (*cross_end, image.onset_ms))
            if image.duration_ms:
                end_ms = round(image.onset_ms + image.duration_ms, 6)
                times.setdefault(end_ms, (*start, image.duration_ms))
        roles = [image.role for image in images]
        layers = []
        for index, image in enumerate(images):
            number = roles[:index].count(image.role)
            name = f"{image.role} {number + 1}" if number else image.role
            if self.design.operation == "odd" and image.role == "target":
                name = TARGET_NAMES[number]
            row = self._rows[image.file]
            drawing = self.photos.make_drawing(row, cell if image.role == "target" else INTACT_CELL)
            width, height = self._get_size(image, images)
            start = times[image.onset_ms]
            end = (*start, image.duration_ms) if image.duration_ms else None
            layers.append(Layer(name, drawing, width, start, end, image.x, image.y, height))
        return layers

    def _get_task_and_options(self, trial: ListedTrial) -> tuple[str, tuple[str, ...]]:
        """Return the names that the analysis expects. The list's choices remain the labels."""
        match self.design.operation:
            case "odd":
                return ODD_ONE_OUT_TASK, TARGET_NAMES
            case "rate":
                return RATING_TASK if len(trial.targets) == 1 else SIMILARITY_TASK, trial.choices
            case "classify":
                return "categorise", trial.choices
        return "same-different", ("same", "different")

    def _get_option_classes(
        self, trial: ListedTrial, options: Sequence[str]
    ) -> dict[str, tuple[str, ...]]:
        targets = self.design.targets
        if self.design.operation == "rate":
            targets = targets or (str(trial.targets[0].label),)
            options = (options[-1], options[0])
        others = tuple(label for label in self._classes if label not in targets)
        return {options[0]: targets, options[1]: others} if targets else {}

    def _make_trial(self, trial: ListedTrial, cell: ConditionCell) -> Trial:
        """Return a trial whose response time runs from the last target's onset."""
        layers = self._make_layers(trial.images, cell)
        targets = [
            (image, layer)
            for image, layer in zip(trial.images, layers, strict=True)
            if image.role == "target"
        ]
        last_image, last_layer = max(reversed(targets), key=lambda target: target[0].onset_ms)
        other_names = [layer.name for _, layer in targets if layer is not last_layer]
        task, options = self._get_task_and_options(trial)
        question = Question(
            task,
            options=options,
            truth=options[trial.choices.index(trial.answer)] if trial.answer else None,
            prompt=trial.prompt or self.design.prompt,
            labels=tuple(choice.replace("_", " ") for choice in trial.choices),
            opens=last_layer.start,
            timeout_ms=trial.timeout_ms,
            targets=(last_layer.name, *other_names),
            extra={"option_layers": list(options)} if task == ODD_ONE_OUT_TASK else {},
            category="|".join(str(image.label) for image in trial.targets),
            classes=self._get_option_classes(trial, options),
            strength=last_image.duration_ms or _UNLIMITED_STRENGTH_MS,
            operation=self.design.operation,
        )
        columns = cell.columns | dict(trial.columns)
        if last_image.duration_ms:
            columns["duration_ms"] = last_image.duration_ms
        if self.design.operation == "same-class":
            columns["category"] = question.category
        if len(targets) == 1:
            columns |= {"x": last_image.x, "y": last_image.y}
        return Trial((make_cross((self.design.cross_ms,)), *layers), (question,), columns)

    def session(self, person: Person) -> Steps[None]:
        """Run the practice trials, and then the test trials."""
        yield from person.run_practice(
            [self._make_trial(trial, INTACT_CELL) for trial in self._trials if trial.is_practice]
        )
        test_trials = [trial for trial in self._trials if not trial.is_practice]
        # Conditions cycle within each answer, so that a condition never predicts the answer.
        indices = sorted(range(len(test_trials)), key=lambda index: test_trials[index].answer or "")
        cells = {
            index: self.conditions[(rank + person.slot) % self.slots]
            for rank, index in enumerate(indices)
        }
        trials = [self._make_trial(trial, cells[index]) for index, trial in enumerate(test_trials)]
        yield from person.run(person.shuffled(trials) if self.design.shuffle else trials)


def _is_ascending_scale(choices: Sequence[str]) -> bool:
    if not all(re.fullmatch(NUMBER_PATTERN, choice) for choice in choices):
        return False
    return bool(np.all(np.diff([float(choice) for choice in choices]) > 0))
