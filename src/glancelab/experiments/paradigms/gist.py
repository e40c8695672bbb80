"""Free description of a briefly shown photograph (Fei-Fei 2005, chapters 6-7)."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, product
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from glancelab.compute.seeds import make_rng
from glancelab.experiments.conditions import INTACT_CELL, ConditionCell
from glancelab.experiments.paradigm import Paradigm
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.photos import MASK_COUNT
from glancelab.experiments.sampling import interleave_groups
from glancelab.experiments.settings import (
    Degrees,
    Milliseconds,
    PositiveCount,
    Settings,
    setting,
)
from glancelab.experiments.trials import CROSS, Columns, Layer, Question, Row, Trial
from glancelab.validation.parameters import Fraction
from glancelab.validation.settings import Several

# The thesis' tree of 105 attributes is lost. These are nodes that its text names, arranged by us.
DEFAULT_ATTRIBUTES = (
    "indoor/household/kitchen",
    "indoor/household/bedroom",
    "indoor/household/living room",
    "indoor/office",
    "indoor/shop",
    "indoor/restaurant",
    "outdoor/natural/field",
    "outdoor/natural/beach",
    "outdoor/natural/forest",
    "outdoor/natural/mountain",
    "outdoor/man-made/street",
    "outdoor/man-made/skyline",
    "animate/people/face",
    "animate/people/clothing",
    "animate/animal/bird",
    "animate/animal/dog or cat",
    "animate/animal/large mammal",
    "inanimate/natural/plants",
    "inanimate/natural/water",
    "inanimate/natural/rocks",
    "inanimate/man-made/vehicle",
    "inanimate/man-made/building",
    "inanimate/man-made/furniture",
    "event/sport",
    "event/social",
    "event/performance",
    "shape",
)
Attribute = Annotated[str, Field(pattern=r"^[^/;]+(/[^/;]+){0,9}$", max_length=300)]
_SCENE_ROOTS = ("indoor", "outdoor")
_PRACTICE_DURATION_MS = 107
_SIMULATED_SCORER_COUNT = 5


def add_ancestors(paths: Iterable[str]) -> list[str]:
    """Return the distinct attribute `paths` and their ancestors, each parent before its child."""
    nodes = (node for path in paths for node in accumulate(path.split("/"), "{}/{}".format))
    return list(dict.fromkeys(nodes))


class GistDesign(Settings):
    """The `[design]` table of `gist`."""

    images: str | None = setting(
        None, "A directory of class directories, such as indoor and outdoor."
    )
    count: PositiveCount = setting(7, "Test photographs per participant. Each is shown once.")
    durations_ms: Several[Milliseconds] = setting(
        (27.0, 40.0, 53.0, 67.0, 80.0, 107.0, 500.0),
        "The exposure durations, from the image's onset to the mask's.",
        min_length=1,
    )
    parts: PositiveCount = setting(
        1, "The number of blocks. Each starts with blocks.practice unscored photographs."
    )
    width_degrees: Degrees = setting(8.0, "The width of a photograph.")
    aspect: float = setting(4 / 3, "Width divided by height of the central crop.", ge=0.1, le=10)
    cross_ms: Milliseconds = setting(500.0, "The duration of the fixation cross.")
    mask_ms: Milliseconds = setting(500.0, "The duration of the mask.")
    attributes: Several[Attribute] = setting(
        DEFAULT_ATTRIBUTES,
        "The attributes that scorers mark, as slash-separated paths in a tree.",
        min_length=1,
    )
    mismatched: Fraction = setting(
        1 / 9, "The fraction of descriptions also scored against a wrong image, as a baseline."
    )


class Gist(Paradigm):
    """Participants describe masked photographs in free text, which scorers mark afterwards."""

    Design = GistDesign
    design: GistDesign
    model_limitations = (
        "A model has no durations and writes no free text: its description is one class's name."
    )

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings."""
        values: dict[str, object] = {"display.colour": False, "display.pixels": 400}
        if published:
            return values | {"count": 90, "parts": 5, "display.calibration": "blind-spot"}
        return values | {"blocks.practice": 1, "durations_ms": (33, 67, 107, 500), "count": 8}

    def prepare_design(self) -> None:
        """Divide the photographs into test, practice and replacement images."""
        design = self.design
        self.instructions = self.experiment.text.catalog.translate("gist.instructions")
        self.photos = self.read_photos(design.images, design.aspect)
        rows = interleave_groups(self.photos.rows_by_class.values())
        required_count = design.count + design.parts * self.experiment.blocks.practice
        if len(rows) < required_count:
            raise self.make_error(
                "design.count", f"with practice it needs {required_count} images; got {len(rows)}"
            )
        self._test_rows = rows[: design.count]
        self._practice_rows = rows[design.count : required_count]
        self._spare_rows = rows[required_count:]
        self._cells = list(product(design.durations_ms, self.conditions))
        self.slots = len(self._cells)
        self.attributes = add_ancestors(design.attributes)

    def list_durations(self) -> Iterable[float]:
        """Return `durations_ms`."""
        return self.design.durations_ms

    def _make_trial(
        self, person: Person, row: int, duration_ms: float, condition: ConditionCell
    ) -> Trial:
        design = self.design
        label = self.photos.get_label(row)
        width = design.width_degrees
        height = width / design.aspect
        onset = (design.cross_ms,)
        offset = (*onset, duration_ms)
        mask_offset = (*offset, design.mask_ms)
        mask = self.photos.make_noise_mask(int(person.rng.integers(MASK_COUNT)))
        layers = (
            Layer("cross", CROSS, 0.6, end=onset),
            Layer(
                "target",
                self.photos.make_drawing(row, condition),
                width,
                onset,
                offset,
                height=height,
            ),
            Layer("mask", mask, width, offset, mask_offset, height=height),
        )
        question = Question(
            "describe",
            "text",
            prompt=self.experiment.text.catalog.translate("gist.prompt"),
            opens=mask_offset,
            category=label,
            strength=duration_ms,
        )
        columns = condition.columns | {"duration_ms": duration_ms, "category": label}
        return Trial(layers, (question,), columns, begins="space")

    def session(self, person: Person) -> Steps[None]:
        """Show each test photograph once, in the duration and condition that the slot assigns."""
        cells = self._cells
        part_count = self.design.parts
        spare_rows = list(self._spare_rows)
        assignments = person.shuffled(
            (row, *cells[(index + person.slot) % len(cells)])
            for index, row in enumerate(self._test_rows)
        )

        def make_replacement(voided_trial: Trial) -> Trial | None:
            if not spare_rows:
                return None
            columns = voided_trial.values
            condition = self.find_condition(columns)
            return self._make_trial(person, spare_rows.pop(), columns["duration_ms"], condition)

        for part in range(min(part_count, len(assignments))):
            practice_trials = [
                self._make_trial(person, row, _PRACTICE_DURATION_MS, INTACT_CELL)
                for row in self._practice_rows[part::part_count]
            ]
            yield from person.run_practice(practice_trials)
            trials = [
                self._make_trial(person, *assignment)
                for assignment in assignments[part::part_count]
            ]
            yield from person.block(trials, again=make_replacement)

    def make_scoring_items(self, descriptions: Mapping[str, Columns]) -> dict[str, Row]:
        """Pair each description with its image, and a fraction `mismatched` with a wrong one too.

        The result has the keys of `descriptions`; the key of a mismatched pair ends in "x".
        """
        names = [self.photos.names[row] for row in self._test_rows]
        items = {}
        for key, row in descriptions.items():
            items[key] = {**row, "matched": True, "scored_image": row["source_image"]}
            rng = make_rng(self.experiment.seed, "mismatch", key)
            other_names = [name for name in names if name != row["source_image"]]
            if other_names and rng.random() < self.design.mismatched:
                wrong_name = other_names[rng.integers(len(other_names))]
                items[f"{key}x"] = {**row, "matched": False, "scored_image": wrong_name}
        return items

    def _simulate_attributes(self, image_name: str) -> list[str]:
        """Return random attributes for an image. Only the scene type reflects its class."""
        rng = make_rng(self.experiment.seed, "contents", image_name)
        paths = self.design.attributes
        label = self.photos.get_label(self.photos.names.index(image_name))
        normalized_label = re.sub("[^a-z]", "", label.lower())
        scenes = [path for path in paths if path.startswith(_SCENE_ROOTS)]
        matching_scenes = [
            path for path in scenes if normalized_label in re.sub("[^a-z/]", "", path).split("/")
        ]
        selected_scenes = list(rng.permutation(matching_scenes or scenes)[:1])
        other_paths = [
            path for path in paths if path not in scenes and (path == "shape" or rng.random() < 0.3)
        ]
        return add_ancestors(selected_scenes + other_paths)

    def simulate_response(
        self, question: Question, trial: Trial, knows: bool, rng: np.random.Generator
    ) -> str:
        """Return half of the image's simulated attributes, or a guessed scene type."""
        attributes = self._simulate_attributes(trial.get_drawings(question.targets)[0].source)
        reported = [
            path for path in attributes if (knows and rng.random() < 0.5) or path == "shape"
        ]
        guesses = [] if knows else [root for root in _SCENE_ROOTS if root in self.attributes]
        return "; ".join(add_ancestors(reported + list(rng.permutation(guesses)[:1])))

    def simulate_derived_rows(self, rows: list[Row]) -> list[Row]:
        """Return the rows of five simulated scorers, who each miss 5% of the attributes."""
        descriptions = {str(index): row for index, row in enumerate(rows) if row["phase"] == "test"}
        rng = make_rng(self.experiment.seed, "scorers")
        score_rows = []
        for item in self.make_scoring_items(descriptions).values():
            true_attributes = set(self._simulate_attributes(item["scored_image"]))
            reported = item["response"].split("; ")
            for number in range(1, _SIMULATED_SCORER_COUNT + 1):
                described = add_ancestors(path for path in reported if rng.random() < 0.95)
                accurate = true_attributes.intersection(described)
                score_rows.append(make_score_row(item, f"simulated {number}", described, accurate))
        return score_rows


def make_score_row(
    item: Columns, scorer: str, described: Sequence[str], accurate: Iterable[str]
) -> Row:
    """Return the trial-table row for one scorer's marks on `item`."""
    return {
        **item,
        "task": "score",
        "scorer": scorer,
        "rt": None,
        "described": ";".join(described),
        "accurate": ";".join(sorted(accurate)),
    }
