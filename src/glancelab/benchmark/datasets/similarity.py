"""The data set `similarity`: judged dissimilarities of 92 objects."""

from pathlib import Path

import numpy as np
import pandas as pd
lazy from scipy.io import loadmat

from glancelab.benchmark.datasets.addresses import get_file_url
from glancelab.benchmark.protocol import DataSet, HumanData, Source
from glancelab.data.downloads import download_file
from glancelab.errors import GlancelabError

_COMMIT = "91ad43359c8a6355de1dd726e69038b7e798720a"
_JUDGMENT_FILE = "92_behavRDMs.mat"
_STIMULUS_FILE = "Kriegeskorte_Neuron2008_supplementalData.mat"
_CHECKSUMS = {
    _JUDGMENT_FILE: "7a8e118c144c3840adeeeef6ea0706a0be2b3e80df719af15fbb56fc62562f5f",
    _STIMULUS_FILE: "06f21214399a5d43dc264eed19a7f4b8daf11c8622a59eec3e106064ce5e3504",
}


def _download(directory: Path) -> None:
    for name, checksum in _CHECKSUMS.items():
        url = get_file_url("rsagroup/rsatoolbox_matlab", _COMMIT, f"Demos/92imageData/{name}")
        download_file(url, directory / name, sha256=checksum)


def _read_field(path: Path, variable: str, field: str) -> list[np.ndarray]:
    """Return `field` of each element of the struct array `variable` in a MATLAB file."""
    try:
        structs = loadmat(str(path), variable_names=[variable], simplify_cells=True)[variable]
        return [struct[field] for struct in structs]
    except Exception as error:  # SciPy raises many types for a damaged file.
        raise GlancelabError(
            f"Cannot read {variable} from {path} ({error}). Copy the source's file again."
        ) from error


def _read(directory: Path) -> HumanData:
    matrices = _read_field(directory / _JUDGMENT_FILE, "rdms_behav_92", "RDM")
    images = _read_field(directory / _STIMULUS_FILE, "stimuli_92objs", "image")
    names = [f"object{index + 1:02}" for index in range(len(images))]
    stimuli = pd.DataFrame({"stimulus": names, "truth": "", "condition": "", "source_image": names})
    return HumanData(
        stimuli.assign(image=pd.Series(images, dtype=object)), dissimilarities=np.array(matrices)
    )


DATA_SET = DataSet(
    "similarity",
    "16 people arranged 92 images of objects by their similarity.",
    Source(
        "mur2013",
        "Mur, Meys, Bodurka, Goebel, Bandettini & Kriegeskorte (2013)",
        "LGPL-3, that of the toolbox which distributes the files",
        _download,
    ),
    _read,
    ("rsa",),
)
