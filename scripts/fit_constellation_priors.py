"""Refit the constellation model's priors: python scripts/fit_constellation_priors.py DATA.

The bases come from scenes (Fei-Fei and Perona 2005; Oliva and Torralba 2001) and from UKBench
(Nistér and Stewénius 2006). The background and the priors come from Caltech-101 (Fei-Fei et al.,
CC BY 4.0).
"""

import sys
from pathlib import Path

import numpy as np

from glancelab.compute.seeds import make_rng
from glancelab.compute.workers import parallel_map
from glancelab.data.directories import find_images, gather_images
from glancelab.data.model_file import write_model_file
from glancelab.features.projection import Projection, learn_projection
from glancelab.models.constellation.encoder import SHIPPED_DIRECTORY, RegionExtractor
from glancelab.models.constellation.model import PRESETS
from glancelab.models.constellation.ordered import OrderedStructure
from glancelab.models.constellation.priors import fit_source
from glancelab.models.constellation.star import StarStructure

THESIS_CATEGORIES = ["Faces", "Motorbikes", "Leopards", "airplanes"]
EXTRA_CATEGORIES = [
    "bonsai",
    "butterfly",
    "chandelier",
    "grand_piano",
    "kangaroo",
    "ketch",
    "laptop",
    "watch",
]


def extract_appearances(structure: OrderedStructure | StarStructure, images):
    frames = [structure.make_frame(record.pixels(grey=True)) for record in gather_images(images)]
    regions_by_image = parallel_map(structure.extract_regions, frames)
    return np.concatenate([regions.appearances for regions in regions_by_image])


def fit_basis(structure: OrderedStructure | StarStructure, data_directory: Path) -> Projection:
    """Return 100 principal components, standardized on the background images."""
    paths = find_images(data_directory / "scenes13", [])[::13]
    paths += find_images(data_directory / "ukbench", [])[::2]
    basis = learn_projection(extract_appearances(structure, paths), 100)
    background = basis(extract_appearances(structure, data_directory / "caltech-background"))
    scale = background.std(axis=0)
    return Projection(basis.axes / scale, (basis.shift + background.mean(axis=0)) / scale)


def write_prior(
    name, structure: OrderedStructure | StarStructure, dimensions, categories, data_directory: Path
):
    basis = fit_basis(structure, data_directory)
    truncated = Projection(basis.axes[:, :dimensions].copy(), basis.shift[:dimensions])
    extractor = RegionExtractor(structure, truncated, np.float32(0), np.float32(1))

    def fit_category(category):
        regions_by_image = map(extractor, gather_images(data_directory / "caltech101" / category))
        selected = [
            regions for regions in regions_by_image if structure.has_enough_regions(regions)
        ]
        return fit_source(category, structure, selected, make_rng(0, "prior", category))

    contents = {"basis": basis, "sources": parallel_map(fit_category, categories)}
    write_model_file(SHIPPED_DIRECTORY / f"{name}.prior", "constellation prior", contents)


def main(data_directory: Path):
    thesis = PRESETS["thesis"]
    ordered = OrderedStructure(thesis["parts"], thesis["regions"], "both")
    write_prior("ordered", ordered, thesis["dimensions"], THESIS_CATEGORIES, data_directory)
    strong = PRESETS["strong"]
    star = StarStructure(strong["parts"], strong["occlusion"])
    categories = THESIS_CATEGORIES + EXTRA_CATEGORIES
    write_prior("star", star, strong["dimensions"], categories, data_directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
