"""Cutting outlines into parts (Renninger 2003, chapter 2)."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.errors import GlancelabError, format_list, make_unknown_name_error
from glancelab.experiments.paradigm import Paradigm, Responder
from glancelab.experiments.person import Person, Steps
from glancelab.experiments.settings import Degrees, PositiveCount, Settings, setting
from glancelab.experiments.trials import Drawing, Layer, Question, Trial
from glancelab.shape.chords import OUTLINE_POINT_COUNT
from glancelab.shape.outlines import fit_to_square, resample_outline
from glancelab.shape.parts import METHODS, find_cuts
from glancelab.shape.responses import decode_points, decode_rows, encode_columns
from glancelab.stimuli.silhouettes import (
    EXTENT_FRACTION,
    draw_silhouette,
    overlay_components,
    sample_component,
)


class PartCutsDesign(Settings):
    """The `[design]` table of `part-cuts`."""

    images: str | None = setting(
        None, "A directory of silhouettes. By default, novel shapes are generated.", "shapes"
    )
    count: PositiveCount = setting(
        6, "The maximum number of shapes. Every participant gets the same ones."
    )
    size_degrees: Degrees = setting(12.0, "The width of the image that contains the shape.")


def _compute_cuts(method: str, question: Question) -> np.ndarray:
    """Return the complex end points, of shape (cuts, 2), of `method`'s cuts across the outline."""
    outline = decode_points(question.values["outline"])
    return outline[np.reshape(find_cuts(outline, method), (-1, 2)).astype(int)]


class PartCuts(Paradigm):
    """Participants draw cuts across silhouettes."""

    Design = PartCutsDesign
    design: PartCutsDesign
    model_limitations = "A method of `parts` receives the same outline as participants."

    @classmethod
    def get_preset(
        cls, published: bool, design: Mapping[str, object], path: Path
    ) -> dict[str, object]:
        """Return the short or the published settings."""
        values: dict[str, object] = {"blocks.practice": 0, "display.pixels": 512}
        if published:
            values["count"] = 88
        return values

    def prepare_design(self) -> None:
        """Select or generate the outlines, and make one trial for each."""
        self.instructions = self.experiment.text.catalog.translate("part_cuts.instructions")
        shapes = self.read_silhouettes(self.design.images)
        rng = make_rng(self.experiment.seed, "shapes")
        if shapes:
            rows = rng.permutation(len(shapes.names))[: self.design.count]
            outlines = {shapes.names[row]: shapes.load_outline(row) for row in rows}
        else:
            numbers = range(1, self.design.count + 1)
            outlines = {
                f"novel {number}": overlay_components(sample_component(None, rng))
                for number in numbers
            }
        self._trials = [self._make_trial(name, outline) for name, outline in outlines.items()]

    def _make_trial(self, name: str, outline: np.ndarray) -> Trial:
        side = self.experiment.display.pixels
        outline = fit_to_square(outline, side, EXTENT_FRACTION)
        outline_json = encode_columns(
            (resample_outline(outline, OUTLINE_POINT_COUNT) + 0.5 + 0.5j) / side
        )
        question = Question(
            "cut",
            "cuts",
            prompt=self.experiment.text.catalog.translate("part_cuts.prompt"),
            extra={"outline": decode_rows(outline_json, 2).tolist()},
            values={"outline": outline_json},
        )
        drawing = Drawing(name, partial(draw_silhouette, outline, side))
        return Trial((Layer("target", drawing, self.design.size_degrees),), (question,))

    def session(self, person: Person) -> Steps[None]:
        """Show every shape once, in random order."""
        yield from person.run(person.shuffled(self._trials))

    def simulate_response(
        self, question: Question, trial: Trial, knows: bool, rng: np.random.Generator
    ) -> str:
        """Return each cut of the method "learned" with probability 0.7."""
        cuts = _compute_cuts("learned", question)
        return encode_columns(*cuts[rng.random(len(cuts)) < 0.7].T)

    def make_responder(self, name: str, settings: Mapping[str, object]) -> Responder:
        """Return the cutting method `name`. Image models cannot take this paradigm."""
        if name not in METHODS:
            raise make_unknown_name_error("observer for part-cuts", name, METHODS)
        if settings:
            raise GlancelabError(
                f"The observer {name!r} has no settings; got {format_list(list(settings))}."
            )
        return lambda trial, question: encode_columns(*_compute_cuts(name, question).T)
