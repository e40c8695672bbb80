"""A gallery of the stimuli on which a model and people disagree most."""

import cv2
import numpy as np
import pandas as pd

from glancelab.analysis.dynamic_models import pool_dynamic_observers
from glancelab.analysis.selection import get_column, has_values
from glancelab.data.image_records import open_images
from glancelab.data.images import as_grey, rescale_image
from glancelab.errors import ImageError
from glancelab.report.page import Block, EmbeddedImage, Gallery, Text, embed_image

_THUMBNAIL_HEIGHT = 130
_PAIR_CAPTION = "In a pair of images, the second has the size and colour of the model's input."


def _load_stimulus(trials: pd.DataFrame) -> np.ndarray | None:
    """Return the pixels of the stimulus file, or else of the source file; None if unavailable."""
    paths = [
        *get_column(trials, "stimulus_file").dropna(),
        *get_column(trials, "source_file").dropna(),
    ]
    if not paths:
        return None
    try:
        return open_images(paths[:1])[0].pixels()
    except ImageError:
        return None


def _make_thumbnails(pixels: np.ndarray, model_trials: pd.DataFrame) -> np.ndarray:
    """Return the image, and beside it a copy at the model's input size and colour, if recorded."""
    views = [pixels]
    model_inputs = model_trials[get_column(model_trials, "input_width").notna()]
    if len(model_inputs):
        model_input = model_inputs.iloc[0]
        side = max(model_input["input_width"], model_input["input_height"])
        view = rescale_image(pixels, min(side / max(pixels.shape[:2]), 1))
        views.append(view if model_input["input_colour"] else as_grey(view))
    size = round(_THUMBNAIL_HEIGHT * pixels.shape[1] / len(pixels)), _THUMBNAIL_HEIGHT
    thumbnails = [cv2.resize(view, size, interpolation=cv2.INTER_AREA) for view in views]
    return np.hstack([np.atleast_3d(thumbnail) * np.ones(3) for thumbnail in thumbnails])


def render_gallery(table: pd.DataFrame, trials: pd.DataFrame) -> list[Block]:
    """Return a gallery for each model in `table`, without the images that cannot be read."""
    trials = pool_dynamic_observers(trials)
    trials = trials[trials["stimulus"].isin(table["stimulus"])]
    blocks: list[Block] = []
    for model, model_rows in table.groupby("model", sort=False):
        images: list[EmbeddedImage] = []
        for row in model_rows.itertuples():
            stimulus_trials = trials[trials["stimulus"] == row.stimulus]
            pixels = _load_stimulus(stimulus_trials)
            if pixels is None:
                continue
            model_trials = stimulus_trials[stimulus_trials["observer"] == model]
            lines = [
                f"{row.truth}: {row.people_accuracy:.0%} of {row.n_responses} correct.",
                f"{model} said {next(iter(model_trials['response'].mode()), 'nothing')}.",
            ]
            if not has_values(stimulus_trials, "stimulus_file"):
                lines.append("(the source photograph)")
            images.append(embed_image(_make_thumbnails(pixels, model_trials), "\n".join(lines)))
        if images:
            blocks.append(Text(f"{model}. {_PAIR_CAPTION}"))
            blocks.append(Gallery(images))
    return blocks
