"""The parse of an image: objects in front, and regions behind them."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
lazy from skimage.segmentation import felzenszwalb

from glancelab.compute.seeds import derive_seed
from glancelab.data.images import as_grey
from glancelab.parsing.faces import propose_faces
from glancelab.parsing.proposals import Proposal, Rendering
from glancelab.parsing.region_chain import RegionChain
from glancelab.parsing.regions import (
    REGION_MODELS,
    Background,
    iterate_region_fits,
    measure_boundaries,
)
from glancelab.parsing.segmentation import (
    merge_regions,
    optimise_boundaries,
    split_disconnected,
    subdivide_regions,
)
from glancelab.parsing.text.words import propose_words
from glancelab.parsing.verification import Verdict, verify_proposals

_MIN_SUPERPIXEL_AREA = 40
# The chain's atoms are the initial regions, cut by a coarser set of superpixels.
_MIN_ATOM_AREA = 150
_SWEEP_COUNT = 12
# The first sweeps cool from this temperature to 1, and are not counted.
_INITIAL_TEMPERATURE = 2.0
_ANNEALING_SWEEP_COUNT = 4
# The pixels this near to an object are mixed with it, so the regions ignore them.
_HALO = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class Parse:
    """The parse of one image. Images are float (height, width, channels) arrays from 0 to 1.

    Attributes
    ----------
    image, expected, synthesis : ndarray
        The input; its expected value under the models; and the same with sampled textures.
    labels : ndarray of shape (height, width)
        Numbers the regions from 0, and the `objects` from −1 downwards.
    region_models : tuple of str
    boundary_probability : ndarray of shape (height, width)
    verdicts : tuple of Verdict
    """

    image: np.ndarray
    expected: np.ndarray
    synthesis: np.ndarray
    labels: np.ndarray
    region_models: tuple[str, ...]
    boundary_probability: np.ndarray
    verdicts: tuple[Verdict, ...]

    @property
    def objects(self) -> list[Proposal]:
        """The accepted proposals."""
        return [verdict.proposal for verdict in self.verdicts if verdict.is_accepted]


def find_objects(image: np.ndarray, source: np.ndarray, seed: int) -> list[Verdict]:
    """Return the verdicts on faces and then words, each from the top of `image` down.

    `source` is the same image at its own or a higher resolution, in which text is sought.
    """
    proposals = [*propose_faces(as_grey(image)), *propose_words(source, image.shape)]
    verdicts = verify_proposals(proposals, seed)
    return sorted(verdicts, key=lambda v: (v.proposal.kind, *v.proposal.bounds[1::-1]))


def _make_background(image: np.ndarray, is_object: np.ndarray) -> Background:
    """Return luma and chroma levels, with each hidden pixel set to the nearest visible one."""
    levels = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb) if image.shape[2] == 3 else image
    levels = np.clip(255 * levels, 0, 255)
    is_hidden = cv2.dilate(is_object.view(np.uint8), _HALO) > 0
    if is_hidden.all():
        is_hidden = np.zeros_like(is_hidden)
    if is_hidden.any():
        nearest = ndimage.distance_transform_edt(is_hidden, None, False, True)
        levels = levels[*nearest]
    return Background(np.ascontiguousarray(levels, np.float32), ~is_hidden)


def _find_superpixels(background: Background, min_area: int) -> np.ndarray:
    return felzenszwalb(background.levels / 255, scale=20, sigma=0.8, min_size=min_area)


def sample_regions(
    background: Background, atoms: np.ndarray, labels: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Run the chain from `labels`; return its best labels and the probability of a boundary."""
    pairs, lengths = measure_boundaries(atoms)
    best_labels = np.zeros(atoms.max() + 1, int)
    best_labels[atoms] = labels
    chain = RegionChain(background.compute_sums(atoms), pairs, lengths, best_labels, seed)
    best_energy = chain.energy
    samples = []
    annealing = np.geomspace(_INITIAL_TEMPERATURE, 1, _ANNEALING_SWEEP_COUNT).tolist()
    for temperature in annealing + [1.0] * _SWEEP_COUNT:
        for _ in best_labels:
            chain.take_step(temperature)
        samples.append(np.array(chain.labels))
        if chain.energy < best_energy:
            best_labels = samples[-1]
            best_energy = chain.energy
    boundary_counts = np.zeros(atoms.shape, np.float32)
    for sample in samples[_ANNEALING_SWEEP_COUNT:]:
        padded = np.pad(sample[atoms], (0, 1), "edge")
        boundary_counts += (padded[:-1, :-1] != padded[1:, :-1]) | (
            padded[:-1, :-1] != padded[:-1, 1:]
        )
    return split_disconnected(best_labels[atoms]), boundary_counts / _SWEEP_COUNT


def _segment_background(background: Background, seed: int) -> tuple[np.ndarray, np.ndarray]:
    superpixels = split_disconnected(_find_superpixels(background, _MIN_SUPERPIXEL_AREA))
    labels = optimise_boundaries(background, merge_regions(background, superpixels), (4, 2, 1))
    coarse = _find_superpixels(background, _MIN_ATOM_AREA)
    atoms = subdivide_regions(labels, coarse, _MIN_SUPERPIXEL_AREA)
    return sample_regions(background, atoms, labels, derive_seed(seed, "regions"))


def _convert_levels(levels: np.ndarray) -> np.ndarray:
    pixels = (levels / 255).astype(np.float32)
    return cv2.cvtColor(pixels, cv2.COLOR_YCrCb2RGB) if levels.shape[2] == 3 else pixels


def _render_regions(
    background: Background, labels: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the expected image, one with sampled textures, and the name of each region's model."""
    rng = np.random.default_rng(derive_seed(seed, "textures"))
    expected = np.zeros(background.levels.shape)
    sampled = np.zeros(background.levels.shape)
    model_names = []
    for region, (window, fit) in enumerate(iterate_region_fits(background, labels)):
        is_inside = labels[window] == region
        expected[window][is_inside] = fit.render_mean(window)[is_inside]
        sampled[window][is_inside] = fit.sample_levels(window, rng)[is_inside]
        model_names.append(REGION_MODELS[fit.model])
    return _convert_levels(expected), _convert_levels(sampled), model_names


def _label_objects(renderings: list[Rendering], shape: tuple[int, ...]) -> np.ndarray:
    """Return 0 for the background, and otherwise the number of the object in front, from 1."""
    numbers = np.zeros(shape, int)
    for number, rendering in enumerate(renderings, 1):
        numbers[rendering.window][rendering.mask] = number
    return numbers


def parse_image(image: np.ndarray, source: np.ndarray | None = None, seed: int = 0) -> Parse:
    """Parse a grey or RGB float32 `image` from 0 to 1 into regions, faces and words.

    Text is sought in `source`, the same image at a higher resolution, if that is given.
    """
    verdicts = find_objects(image, image if source is None else source, seed)
    # A grey image that was saved as RGB has no chroma to model.
    is_colour = image.ndim == 3 and np.ptp(image, axis=2).any()
    channels = image if is_colour else np.ascontiguousarray(np.atleast_3d(image)[..., :1])
    renderings = [verdict.proposal.render(channels) for verdict in verdicts if verdict.is_accepted]
    object_numbers = _label_objects(renderings, image.shape[:2])
    is_object = object_numbers > 0
    background = _make_background(channels, is_object)
    regions, boundary_probability = _segment_background(background, seed)
    expected, synthesis, model_names = _render_regions(background, regions, seed)
    for rendering in renderings:
        for canvas in (expected, synthesis):
            canvas[rendering.window][rendering.mask] = rendering.pixels[rendering.mask]
    visible_regions = np.unique(regions[~is_object])
    return Parse(
        image=channels,
        expected=expected.clip(0, 1),
        synthesis=synthesis.clip(0, 1),
        labels=np.where(is_object, -object_numbers, np.searchsorted(visible_regions, regions)),
        region_models=tuple(model_names[region] for region in visible_regions),
        boundary_probability=boundary_probability * ~is_object,
        verdicts=tuple(verdicts),
    )
