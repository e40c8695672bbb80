"""Fisher vectors of dense descriptors with a linear SVM: the most accurate classic model."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from glancelab.compute.kernels import compile_kernel
from glancelab.data.image_records import ImageRecord
from glancelab.data.model_file import storable
from glancelab.features.fisher import fisher_vector
from glancelab.features.local import Bag
from glancelab.features.mixture import Mixture, learn_mixture
from glancelab.features.projection import Projection, learn_projection
from glancelab.models.bags import BagEncoder, PatchModel, PatchSizes
from glancelab.models.classifiers.choice import ClassifierChoice
from glancelab.models.classifiers.distances import Distance
from glancelab.validation.parameters import Count, Fraction

CellCount = Annotated[int, Field(ge=1, le=4)]
_DESCRIPTORS_PER_COMPONENT = 400
_MIN_SAMPLE_SIZE = 50_000


@compile_kernel
def _normalise_and_append_position(
    projected: np.ndarray, positions: np.ndarray, position_weight: float
) -> np.ndarray:
    """Scale each row to unit length, and append its centred position times the weight."""
    dimension_count = projected.shape[1]
    points = np.empty((len(projected), dimension_count + (2 if position_weight else 0)), np.float32)
    for row in range(len(points)):
        energy = np.float32(0)
        for dimension in range(dimension_count):
            energy += projected[row, dimension] * projected[row, dimension]
        # With three or fewer dimensions, as for colour, the norm is informative and is kept.
        scale = np.float32(1 / (np.sqrt(energy) + 1e-6) if dimension_count > 3 else 1)
        for dimension in range(dimension_count):
            points[row, dimension] = projected[row, dimension] * scale
        for dimension in range(dimension_count, points.shape[1]):
            points[row, dimension] = (
                positions[row, dimension - dimension_count] - 0.5
            ) * position_weight
    return points


def _compute_points(bag: Bag, projection: Projection, position_weight: float) -> np.ndarray:
    return _normalise_and_append_position(
        projection(bag.descriptors), bag.positions, float(position_weight)
    )


@storable("fisher encoder")
@dataclass(frozen=True, eq=False)
class FisherEncoder(BagEncoder):
    """The fitted stages of `FisherModel`, with the parameters that encoding needs."""

    projection: Projection
    position: float
    mixture: Mixture
    cells: tuple[int, int]
    balance: float
    occupancy: float

    @property
    def word_count(self) -> int:
        """The number of mixture components."""
        return len(self.mixture.weights)

    def assign_words(self, bag: Bag) -> np.ndarray:
        """Return the index of each descriptor's most probable component."""
        return self.mixture.assign_components(_compute_points(bag, self.projection, self.position))

    def pool_bag(self, bag: Bag) -> np.ndarray:
        """Return the Fisher vector of a bag."""
        row_count, column_count = self.cells
        rows = np.minimum(bag.positions[:, 1] * row_count + 1e-4, row_count - 1).astype(np.int64)
        columns = np.minimum(bag.positions[:, 0] * column_count + 1e-4, column_count - 1).astype(
            np.int64
        )
        points = _compute_points(bag, self.projection, self.position)
        return fisher_vector(
            points,
            self.mixture,
            cells=rows * column_count + columns,
            cell_count=row_count * column_count,
            balance=self.balance,
            occupancy=self.occupancy,
        )


@dataclass(eq=False, repr=False, kw_only=True)
class FisherModel(ClassifierChoice, PatchModel):
    """Improved Fisher vectors (Perronnin et al. 2010) of descriptors that carry their position.

    Descriptors are reduced by PCA, scaled to unit length, and extended by their position in the
    image (Sánchez et al. 2012).

    Parameters
    ----------
    components : int
        The number of Gaussians in the mixture.
    dimensions : int
        The number of principal components of a descriptor that are kept.
    position : float
        The weight of the two position coordinates. 0 omits them.
    cells : (int, int)
        The rows and columns of a grid. Each cell adds a Fisher vector of its own descriptors.
    balance : float
        Each component's block is divided by its norm to this power; 1 is intra-normalisation.
    occupancy : float
        The weight of the appended histogram of components.
    patches : int
        The approximate number of patches per image.
    patch_sizes : int or tuple of int
        The sides of the patches, in pixels.
    distance : {"cosine", "l2"}
        The distance of the `nearest` classifier.
    """

    name: ClassVar[str] = "fisher"

    components: Annotated[int, Field(ge=1, le=4096)] = 128
    dimensions: Count = 64
    position: Annotated[float, Field(ge=0, le=100)] = 1.0
    cells: tuple[CellCount, CellCount] = (2, 2)
    balance: Fraction = 0.75
    occupancy: Annotated[float, Field(ge=0, le=100)] = 0.3
    patches: Count = 5000
    patch_sizes: PatchSizes = (16, 24, 32, 48)
    distance: Distance = "cosine"

    def validate_parameters(self) -> None:
        """Validate the parameters, and refuse a classifier that needs histograms."""
        super().validate_parameters()
        self._require_signed_classifier("Fisher vectors")

    def _learn_encoder(self, records: list[ImageRecord], seed: int) -> FisherEncoder:
        extractor = self._make_extractor(seed)
        sample_size = max(_DESCRIPTORS_PER_COMPONENT * self.components, _MIN_SAMPLE_SIZE)
        sample = extractor.sample_descriptors(records, sample_size)
        component_count = self.limit_word_count("components", sample)
        projection = learn_projection(sample.descriptors, self.dimensions)
        points = _compute_points(sample, projection, self.position)
        mixture = learn_mixture(points, component_count, seed=seed)
        row_count, column_count = self.cells
        return FisherEncoder(
            extractor,
            projection,
            self.position,
            mixture,
            (row_count, column_count),
            self.balance,
            self.occupancy,
        )
