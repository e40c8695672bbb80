"""Cross-validation folds for the questions of a trial table."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from glancelab.analysis.identity.labels import fold_label
from glancelab.compute.seeds import make_rng
from glancelab.data.image_records import ImageRecord
from glancelab.evaluation.duplicates import group_duplicates
from glancelab.evaluation.splits import assign_folds
from glancelab.observers.cross_fitted import FOLD_COUNT

# A cue-conflict image such as "cat3-clock1.png" is a version of the photograph "cat3".
_TEXTURE_SUFFIX = re.compile(r"-[A-Za-z]+\d+$")


def group_versions(questions: pd.DataFrame, images: Sequence[ImageRecord]) -> np.ndarray:
    """Group the questions that show versions of one photograph.

    Two images are versions if they are near-duplicates, have one `source_image`, or have one file
    name and one `truth`. Cue-conflict images with one shape are versions too.

    Parameters
    ----------
    questions : pandas.DataFrame
        Rows of `TableQuestions.questions`.
    images : sequence of ImageRecord
        The image of each row.

    Returns
    -------
    ndarray of shape (n_questions,)
        A group number for each row.
    """
    stems = questions["stimulus_file"].map(lambda path: fold_label(Path(path).stem))
    if "texture" in questions:
        stems = stems.mask(
            questions["texture"].notna(), stems.str.replace(_TEXTURE_SUFFIX, "", regex=True)
        )
    partitions = [
        group_duplicates(images),
        pd.factorize(questions["source_image"])[0],
        pd.factorize(stems + "/" + questions["truth"].astype(str))[0],
    ]
    # Each question is linked with the first question of its group in each partition.
    first_rows = []
    for codes in partitions:
        _, first_indices, inverse = np.unique(codes, return_index=True, return_inverse=True)
        first_rows.append(first_indices[inverse])
    rows = np.tile(np.arange(len(questions)), len(partitions))
    links = coo_array(
        (np.ones(len(rows)), (rows, np.concatenate(first_rows))), (len(questions),) * 2
    )
    return csgraph.connected_components(links, directed=False)[1]


def assign_question_folds(
    questions: pd.DataFrame, images: Sequence[ImageRecord], seed: int
) -> np.ndarray:
    """Return each question's fold, stratified by `truth`, with each version group in one fold."""
    labels = questions["truth"].to_numpy(str)
    groups = group_versions(questions, images)
    return assign_folds(labels, groups, FOLD_COUNT, make_rng(seed, "folds"))
