"""The command that parses a whole image into regions, faces and words."""

from dataclasses import dataclass, field
from pathlib import PurePath

import numpy as np

from glancelab import defaults
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.commands.outputs import prepare_outputs, write_report
from glancelab.compute.workers import use_workers
from glancelab.data.figures import bind_plot
from glancelab.data.images import (
    ImageSource,
    as_float,
    as_grey,
    decode_image,
    read_upright_size,
    rescale_image,
)
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.parsing import tables
from glancelab.parsing.search import Parse, parse_image
from glancelab.parsing.text.planes import MAGNIFICATION
from glancelab.report.parsing import write_parse_images
from glancelab.validation.options import format_option

_MIN_SIDE = 32
_MAX_SIDE = 2000


@dataclass(frozen=True, eq=False, repr=False)
class Parsing(Analysis):
    """The result of `parse`: an `Analysis` with images at the working size.

    A table without rows is omitted. The table `regions` has `number`, `model` (flat, shading or
    texture) and `area_fraction`. The tables `objects` and `rejected` have one row per proposal:
    `kind` (face or text); `label` ("face", or the word as it was read); `x`, `y`, `width` and
    `height`, in pixels of the original image; `probability`, the posterior probability;
    `bottom_up`, the detector's score from 0 to 1; `energy_change`, the negative log odds against
    the background, in nats; and `rejected_because`. `objects` also has `number`.

    Attributes
    ----------
    labels : ndarray of int, shape (height, width)
        Each pixel's `number` in the table `regions` or `objects`.
    synthesis : ndarray of shape (height, width)
        The grey image that the models generate, from 0 to 1. Textures are sampled.
    colour_synthesis : ndarray of shape (height, width, 3)
        The same in RGB.
    residual : ndarray of shape (height, width)
        The grey image minus its expected value under the models, from −1 to 1.
    boundary_probability : ndarray of shape (height, width)
        The fraction of the chain's samples with a region boundary below or right of each pixel.
    """

    labels: np.ndarray = field(kw_only=True)
    synthesis: np.ndarray = field(kw_only=True)
    colour_synthesis: np.ndarray = field(kw_only=True)
    residual: np.ndarray = field(kw_only=True)
    boundary_probability: np.ndarray = field(kw_only=True)


def _build_analysis(image: ImageSource, state: Parse, seed: int) -> Analysis:
    height, width = state.labels.shape
    scale = read_upright_size(image)[0] / width
    title = f"Parsing: {PurePath(image).name}" if isinstance(image, str | PurePath) else "Parsing"
    builder = AnalysisBuilder(title)
    builder.add_table(
        "regions",
        tables.tabulate_regions(state),
        "Each is flat, smoothly shaded, or a texture.",
        is_main=True,
        draw=bind_plot("plot_parse", state),
    )
    builder.add_table(
        "objects",
        tables.tabulate_objects(state, scale),
        "Faces and words with a posterior probability of at least 0.5.",
        is_main=True,
    )
    builder.add_table(
        "rejected",
        tables.tabulate_rejections(state, scale),
        "The other proposals, and why each was rejected.",
    )
    colour = "colour" if state.image.shape[2] == 3 else "grey"
    return builder.build(
        methods=f"In {colour}, at {width}×{height} pixels. Objects and regions were sampled by "
        f"data-driven Markov chain Monte Carlo (after Tu et al. 2005), with seed {seed}."
    )


def _convert_to_grey(channels: np.ndarray) -> np.ndarray:
    return as_grey(channels if channels.shape[2] == 3 else channels[..., 0])


def parse(
    image: ImageSource,
    *,
    side: int = defaults.PARSING_SIDE,
    output: PathLike | None = None,
    report: PathLike | None = None,
    seed: int = defaults.SEED,
) -> Parsing:
    """Assign every pixel of an image to a region, a face or a word.

    Parameters
    ----------
    image : path, array or PIL image
        The image, in grey or colour.
    side : int
        An image with a longer side is scaled down to this many pixels, from 32 to 2,000. Text is
        sought at twice that resolution.
    output : path, optional
        A directory for the report, the tables, synthesis.png, residual.png and labels.png.
    report : path, optional
        An HTML file for the report.
    seed : int
        The random seed of the Markov chains and of the synthesised textures.

    Returns
    -------
    Parsing
        The tables `regions`, `objects` and `rejected`, and the label map, synthesis and residual.

    Examples
    --------
    >>> result = gl.parse("photos/level/0.png", side=32)
    >>> result.labels.shape
    (32, 32)
    >>> result["regions"].columns.tolist()
    ['number', 'model', 'area_fraction']
    """
    if not _MIN_SIDE <= side <= _MAX_SIDE:
        raise GlancelabError(
            f"{format_option('side')} must be from {_MIN_SIDE} to {_MAX_SIDE:,} pixels; got {side}."
        )
    with use_workers(), prepare_outputs([image], report, output) as output_directory:
        source = as_float(decode_image(image, long_side=MAGNIFICATION * side))
        pixels = rescale_image(source, min(side / max(source.shape[:2]), 1))
        state = parse_image(pixels, source, seed)
        result = Parsing(
            **vars(_build_analysis(image, state, seed)),
            labels=tables.make_label_map(state),
            synthesis=_convert_to_grey(state.synthesis).clip(0, 1),
            colour_synthesis=state.synthesis * np.ones(3, np.float32),
            residual=_convert_to_grey(state.image - state.expected),
            boundary_probability=state.boundary_probability,
        )
        if output_directory is not None:
            synthesis = result.colour_synthesis if pixels.ndim == 3 else result.synthesis
            write_parse_images(output_directory, result.labels, synthesis, result.residual)
        write_report(result, report, output_directory)
    return result
