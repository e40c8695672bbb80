"""The base class of paradigms."""

import copy
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.compute.random_log import RandomLog
from glancelab.data.image_records import compute_signatures
from glancelab.data.image_sets import ImageSet
from glancelab.errors import GlancelabError, format_list
from glancelab.experiments.conditions import INTACT_CELL, MAX_CELL_COUNT, Condition, ConditionCell
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.photos import Photos
from glancelab.experiments.settings import Experiment, Settings
from glancelab.experiments.staircase_rules import LevelStaircaseRule
from glancelab.experiments.trials import Columns, Drawing, Question, Row, Trial, count_frames
from glancelab.stimuli.silhouettes import Silhouettes
from glancelab.validation.options import format_option
lazy from glancelab.evaluation.duplicates import find_duplicates

# Returns the response to one question of a trial.
type Responder = Callable[[Trial, Question], str]

_MAX_EXAMPLES_PER_CLASS = 100
_stored_design: ContextVar[StoredDesign | None] = ContextVar("stored_design", default=None)


@dataclass(frozen=True)
class StoredDesign:
    """A design's earlier random draws, and the earlier name for each current image name.

    `near_duplicates`, unless None, replaces the detection of `Paradigm.near_duplicates`.
    """

    random_log: RandomLog = field(default_factory=RandomLog)
    image_names: Mapping[str, str] = field(default_factory=dict)
    near_duplicates: frozenset[str] | None = None

    @contextmanager
    def use_for_construction(self) -> Iterator[None]:
        """Apply to the paradigm constructed in the block, whose subclass owns the constructor."""
        with _stored_design.set(self):
            yield

    def get_stored_names(self, images: Photos | Silhouettes) -> list[str]:
        """Return the earlier names of `images`. A digest's key is a name and any suffix."""
        keys = images.get_digests()
        return [
            self.image_names.get(key, key).removesuffix(key.removeprefix(name))
            for name, key in zip(images.names, keys, strict=True)
        ]


class Paradigm:
    """The base class of experimental procedures.

    A subclass defines `Design`, `instructions` and `session`. The other methods are optional
    hooks, or helpers for `prepare_design`. Use `read_experiment` to construct a paradigm.

    Parameters
    ----------
    experiment
        The validated contents of the experiment file.
    path
        The experiment file. Image paths are relative to its directory.

    Attributes
    ----------
    Design : type of Settings
        The schema of the file's `[design]` table.
    design : Settings
        The values of that table, as an instance of `Design`.
    conditions : tuple of ConditionCell
        One cell per `[[conditions]]` table and combination of the values that it lists. Pass a
        cell to `Photos.make_drawing`, and put its `columns` in the trial's `values`.
    staircase_variables : collection of str
        The variables that the paradigm's staircases can adapt, through `run_staircases`.
    instructions : str
        Shown before the first trial, unless the file sets `text.instructions`.
    slots : int
        The number of participants in one round of the counterbalancing.
    is_adaptive : bool
        Whether later trials depend on earlier responses.
    is_learned : bool
        Whether participants learn the task from feedback. If so, models do too.
    usual_threshold : float
        The default threshold of simulated observers, in the unit of `Question.strength`.
    model_limitations : str
        How a model's task differs from a participant's. `run` logs it.
    name : str
        The value of the column `experiment`: the file's stem, or the name in its database.
    """

    Design: ClassVar[type[Settings]] = Settings
    staircase_variables: ClassVar[Collection[str]] = ()
    instructions = ""
    slots = 1
    is_adaptive = False
    is_learned = False
    usual_threshold = 40.0
    model_limitations = "A model receives each target unmasked, with no exposure duration."

    def __init__(self, experiment: Experiment, path: Path) -> None:
        self.experiment = experiment
        self.design = experiment.design
        self.path = path
        self.name = path.stem
        self._photo_sets: list[Photos] = []
        # The same sets under the names of their present directories.
        self._photo_sets_as_read: list[Photos] = []
        self._silhouettes: Silhouettes | None = None
        self._stored_design = _stored_design.get() or StoredDesign()
        self.random_log = self._stored_design.random_log
        # The design's values that locate images.
        self.image_paths: list[str] = []
        # Digests of the test images that are excluded as inexact copies of training images.
        self.near_duplicates = frozenset[str]()
        # Applied to each drawing of a run, to substitute stored pixels.
        self.transform_drawing: Callable[[Drawing], Drawing] | None = None
        self.conditions = self._expand_conditions()
        with self.random_log.record_draws():
            self.prepare_design()
        if any(cell.staircase for cell in self.conditions):
            self.is_adaptive = True
        if experiment.conditions != (Condition(),) and not self._photo_sets:
            raise self.make_error(
                "conditions", "they degrade photographs, and this design shows none"
            )

    def _expand_conditions(self) -> tuple[ConditionCell, ...]:
        """Return the cells of all conditions. `design.staircase` is their default staircase."""
        conditions = self.experiment.conditions
        cell_count = sum(condition.cell_count for condition in conditions)
        if cell_count > MAX_CELL_COUNT:
            raise self.make_error(
                "conditions",
                f"the lists make {cell_count:,} cells; the limit is {MAX_CELL_COUNT:,}",
            )
        rule = getattr(self.design, "staircase", None)
        default_rule = rule if isinstance(rule, LevelStaircaseRule) else None
        try:
            cells = [
                cell for condition in conditions for cell in condition.list_cells(default_rule)
            ]
        except GlancelabError as error:
            raise self.make_error("conditions", str(error)) from None
        for cell in cells:
            if cell.staircase and cell.varies not in self.staircase_variables:
                supported = format_list(list(self.staircase_variables)) or "no condition"
                raise self.make_error(
                    "conditions",
                    f"{cell.name!r} has a staircase on {cell.varies}, but "
                    f"{self.experiment.paradigm} can adapt {supported}",
                )
        return tuple(cells)

    def find_condition(self, columns: Columns) -> ConditionCell:
        """Return the cell in which a trial was shown, or the intact one if none matches.

        Parameters
        ----------
        columns
            The trial's `values`, which include the cell's `columns`.
        """
        return next(
            (cell for cell in self.conditions if cell.matches_columns(columns)), INTACT_CELL
        )

    def get_instructions(self) -> str:
        """Return the text before the first trial: `text.instructions`, or else the paradigm's."""
        return self.experiment.text.instructions or self.instructions

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the values that `new_experiment` writes in place of the defaults.

        Parameters
        ----------
        published
            Whether the published design is requested, rather than a short one.
        design
            The keys of `[design]` that the user has set.
        path
            The experiment file to be written.

        Returns
        -------
        dict
            Values by dotted key, such as "display.pixels". A bare key belongs to `[design]`.
        """
        return {}

    def prepare_design(self) -> None:
        """Read images and validate `design`. The constructor calls this hook."""

    def session(self, person: Person) -> Steps[None]:
        """Generate one participant's steps, by `yield from` on the methods of `person`.

        Parameters
        ----------
        person
            The participant. `person.rng` must be the only source of randomness.
        """
        raise NotImplementedError

    def list_durations(self) -> Iterable[float]:
        """Return the exposure durations that the design compares, in milliseconds."""
        return ()

    def simulate_response(
        self, question: Question, trial: Trial, knows: bool, rng: np.random.Generator
    ) -> str:
        """Return a simulated observer's response to a question that has no options.

        Parameters
        ----------
        question, trial
            The question, and the trial that contains it.
        knows
            Whether the observer perceived the stimulus, rather than having to guess.
        rng
            The observer's random generator.
        """
        return ""

    def simulate_derived_rows(self, rows: list[Row]) -> list[Row]:
        """Return additional rows that follow from simulated responses, such as their scoring.

        Parameters
        ----------
        rows
            The trial-table rows of all simulated observers.
        """
        return []

    def make_responder(self, name: str, settings: Mapping[str, object]) -> Responder | None:
        """Construct one of the paradigm's built-in observers, which are not image models.

        Parameters
        ----------
        name, settings
            The arguments `observer` and `settings` of `run`.

        Returns
        -------
        callable or None
            A function from (trial, question) to the response; None if `name` is unknown.
        """
        return None

    def get_training_examples(self) -> dict[str, tuple[Drawing, str]]:
        """Return (drawing, label) by source name: up to 100 intact photographs per class."""
        return {
            photos.names[row]: (photos.make_drawing(row), label)
            for photos in self._photo_sets[:1]
            for label, rows in photos.rows_by_class.items()
            for row in rows[:_MAX_EXAMPLES_PER_CLASS]
        }

    def make_error(self, key: str, problem: str) -> GlancelabError:
        """Return an error about a value in the experiment file.

        Parameters
        ----------
        key
            The dotted key, such as "design.images".
        problem
            The cause and the remedy.
        """
        return GlancelabError(f"{self.path}: {key}: {problem.removesuffix('.')}.")

    def read_photos(
        self,
        image_path: str | None,
        aspect: float = 1.0,
        *,
        side: int | None = None,
        colour: bool | None = None,
        image_set: ImageSet | None = None,
        photos_class: type[Photos] = Photos,
    ) -> Photos:
        """Read a labelled image set, and register it with the experiment.

        Parameters
        ----------
        image_path
            A directory of class directories or a CSV file, relative to the experiment file; or
            the name of a built-in set. None raises `GlancelabError`.
        aspect
            Width divided by height of the central crop.
        side, colour
            The longer side in pixels, and whether colour is retained. By default,
            `display.pixels` and `display.colour`.
        image_set
            The images, already read from `image_path`, if that is not a labelled image set.
        photos_class
            The class of the result.

        Returns
        -------
        Photos
            The set, whose `make_drawing` method gives the drawings for trials.
        """
        if image_path is None:
            raise self.make_error(
                "design.images",
                f"this design needs photographs; pass their directory as {format_option('images')}",
            )
        display = self.experiment.display
        photos = photos_class.read(
            image_path,
            self.path,
            self.experiment,
            aspect=aspect,
            side=display.pixels if side is None else side,
            colour=display.colour if colour is None else colour,
            earlier_sets=self._photo_sets_as_read,
            image_set=image_set,
        )
        self._photo_sets_as_read.append(copy.copy(photos))
        if self._stored_design.image_names:
            photos.names = self._stored_design.get_stored_names(photos)
        self._photo_sets.append(photos)
        self.image_paths.append(image_path)
        return photos

    def read_silhouettes(self, directory: str | None) -> Silhouettes | None:
        """Read a set of silhouettes, and register it with the experiment.

        Parameters
        ----------
        directory
            Relative to the experiment file. If None, the result is None.
        """
        if directory is None:
            return None
        self._silhouettes = Silhouettes.read(self.path.parent / directory)
        if self._stored_design.image_names:
            self._silhouettes.names[:] = self._stored_design.get_stored_names(self._silhouettes)
        self.image_paths.append(directory)
        return self._silhouettes

    def find_training_copies(self, test: Photos, training: Photos) -> set[int]:
        """Return the rows of `test` that are duplicates or near-duplicates of `training` images.

        Parameters
        ----------
        test, training
            Two results of `read_photos`.
        """
        images = test.images.images
        training_digests = {image.digest for image in training.images.images}
        near_duplicates = self._stored_design.near_duplicates
        if near_duplicates is None:
            is_copy = find_duplicates(images, compute_signatures(training.images.images))
            copies = frozenset(images[row].digest for row in np.flatnonzero(is_copy))
            near_duplicates = copies - training_digests
        self.near_duplicates |= near_duplicates
        excluded = training_digests | near_duplicates
        return {row for row, image in enumerate(images) if image.digest in excluded}

    def list_photographs(self) -> list[Drawing]:
        """Return every photograph of the design, undegraded."""
        return [
            photos.make_drawing(row)
            for photos in self._photo_sets
            for row in range(len(photos.names))
        ]

    def get_image_digests(self) -> dict[str, str]:
        """Return a digest of each source image's label and pixels, by name."""
        digests: dict[str, str] = {}
        for photos in self._photo_sets:
            digests |= photos.get_digests()
        if self._silhouettes:
            digests |= self._silhouettes.get_digests()
        return digests

    def get_unqualified_digests(self) -> dict[str, str]:
        """Return the photographs' digests as format 1 stores them, where names may collide."""
        digests: dict[str, str] = {}
        for photos in self._photo_sets:
            digests |= photos.get_unqualified_digests()
        return digests

    def get_source_files(self) -> dict[str, str]:
        """Return each photograph's file path, by its value in the column `source_image`."""
        return {
            name: image.name
            for photos in self._photo_sets
            for name, image in zip(photos.names, photos.images.images, strict=True)
        }

    def describe_collisions(self, hertz: float) -> list[str]:
        """Return one message per group of durations that round to the same frame count.

        Parameters
        ----------
        hertz
            The screen's refresh rate.
        """
        durations_by_frame_count = defaultdict(list)
        for duration in sorted(set(self.list_durations())):
            durations_by_frame_count[count_frames(duration, hertz)].append(f"{duration:g}")
        return [
            f"At {hertz:.0f} Hz, {' and '.join(durations)} ms all last {frame_count} frames."
            for frame_count, durations in durations_by_frame_count.items()
            if len(durations) > 1
        ]

    def warn_of_collisions(self) -> None:
        """Warn about durations that round to the same frame count at 60 Hz."""
        for collision in self.describe_collisions(60):
            issue_warning(f"{collision} Use a faster screen, or analyse by achieved duration.")
