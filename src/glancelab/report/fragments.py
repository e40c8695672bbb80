"""The report blocks of a fitted fragment model."""

from typing import cast

import cv2
import numpy as np

from glancelab.data.figures import bind_plot
from glancelab.models.fragments.encoder import FragmentEncoder
from glancelab.models.fragments.model import FragmentClassifier, FragmentsModel
from glancelab.report.page import Block, EmbeddedFigure, Gallery, Text, embed_image

_MAX_REPORTED_FRAGMENTS = 24
# Fragments are enlarged as if the whole image had this side, in pixels.
_DISPLAY_SIDE = 256


def make_fragment_blocks(model: FragmentsModel, model_name: str) -> list[Block]:
    """Return a gallery of the first selected fragments, and a plot of information against size."""
    encoder = cast(FragmentEncoder, model.encoder_)
    classifier = cast(FragmentClassifier, model.classifier_)
    class_indices = classifier.class_indices
    # The first fragment of every class precedes the second fragment of any class.
    ranks = np.arange(len(class_indices)) - np.searchsorted(class_indices, class_indices)
    scale = _DISPLAY_SIDE / encoder.side
    images = []
    for row in np.argsort(ranks, kind="stable")[:_MAX_REPORTED_FRAGMENTS]:
        patch = encoder.get_patch(row)
        pixels = cv2.resize(patch, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
        caption = f"{model.classes_[class_indices[row]]}\n{classifier.bits[row]:.2f} bits"
        images.append(embed_image(pixels, caption))
    plot = EmbeddedFigure(
        f"fragment information: {model_name}",
        bind_plot("plot_fragment_information", model),
        "Information against size, on the training images.",
    )
    return [Text("The first fragments chosen:"), Gallery(images), plot]
