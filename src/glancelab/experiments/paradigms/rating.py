"""Rating one photograph, or the similarity of two, on a numbered scale."""

import math
from collections.abc import Mapping
from itertools import combinations
from pathlib import Path
from typing import Literal

from glancelab.data.trial_table import RATING_TASK, SIMILARITY_TASK
from glancelab.experiments.paradigms.judgement_task import (
    JudgementTask,
    JudgementTaskDesign,
    Stimulus,
)
from glancelab.experiments.settings import Name, setting
from glancelab.experiments.trials import Question
from glancelab.validation.settings import Several


class RatingDesign(JudgementTaskDesign):
    """The `[design]` table of `rating`."""

    stimulus: Literal["pair", "single"] = setting(
        "pair", "What is rated: the similarity of each pair of images, or each single image."
    )
    scale_points: int = setting(7, "The number of points on the scale.", ge=2, le=9)
    prompt: str | None = setting(
        None,
        "The question. By default, how similar a pair is, or how typical an image is of its class. "
        "For pairs, high ratings must mean similar.",
        "How natural is this scene?",
    )
    low_label: Name | None = setting(None, "The label of the lowest rating.", "not at all")
    high_label: Name | None = setting(None, "The label of the highest rating.", "very")
    targets: Several[str] = setting(
        (),
        "For single images: the classes that a high rating stands for, in the default prompt and "
        "for models. By default, each image's own class.",
        ["forest"],
    )


class Rating(JudgementTask):
    """Ratings of every image, or of every pair of images."""

    Design = RatingDesign
    design: RatingDesign

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the settings of a full-length or a short session."""
        is_single = design.get("stimulus") == "single"
        if published:
            return {"image_count": 200 if is_single else 24}
        return {"image_count": 12 if is_single else 6, "blocks.practice": 2}

    def list_stimuli(self, rows: list[int]) -> list[Stimulus]:
        """Return each image or each pair."""
        design = self.design
        self.check_classes("design.targets", design.targets)
        if design.stimulus == "single" and len(self.photos.classes) < 2 and not design.prompt:
            raise self.make_error(
                "design.prompt", "the images have no classes to be typical of; write the question"
            )
        self.instructions = self.translate_text("rating.instructions", maximum=design.scale_points)
        image_count = 2 if design.stimulus == "pair" else 1
        self.check_stimulus_count(math.comb(len(rows), image_count))
        return list(combinations(rows, image_count))

    def make_question(self, stimulus: Stimulus, layer_names: tuple[str, ...]) -> Question:
        """Return a choice among the numbers of the scale, whose ends are labelled."""
        design = self.design
        options = tuple(str(number) for number in range(1, design.scale_points + 1))
        high_classes = design.targets or (self.photos.get_label(stimulus[0]),)
        low_classes = tuple(label for label in self.photos.classes if label not in high_classes)
        section = f"rating.{design.stimulus}"
        low_label = design.low_label or self.translate_text(f"{section}_low")
        high_label = design.high_label or self.translate_text(f"{section}_high")
        default_prompt = self.translate_text(
            f"{section}_prompt", targets=self.format_class_names(high_classes)
        )
        is_pair = design.stimulus == "pair"
        return Question(
            SIMILARITY_TASK if is_pair else RATING_TASK,
            options=options,
            keys=options,
            labels=(f"1 ({low_label})", *options[1:-1], f"{options[-1]} ({high_label})"),
            prompt=design.prompt or default_prompt,
            classes={} if is_pair else {options[0]: low_classes, options[-1]: high_classes},
            operation="rate",
        )
