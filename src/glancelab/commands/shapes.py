"""The `shapes` command: distances, means and principal components of landmarks."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from glancelab import defaults
from glancelab.analysis.landmark_tables import LandmarkSample, tabulate_landmarks
from glancelab.analysis.results import Analysis, AnalysisBuilder
from glancelab.commands.outputs import prepare_outputs, write_report
from glancelab.data.figures import bind_plot
from glancelab.data.paths import PathLike, make_distinct_names
from glancelab.data.tables.csv_output import write_table
from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError, format_count, make_unknown_name_error
from glancelab.shape.landmark_files import read_landmark_set, select_complete
from glancelab.shape.landmark_files.specimens import Specimen
from glancelab.validation.options import format_option

_MAX_GROUPS = 30


def shapes(
    file: PathLike,
    *,
    by: str | None = None,
    metric: str = defaults.SHAPE_METRIC,
    jitter: float | None = None,
    affine: float | None = None,
    output: PathLike | None = None,
    report: PathLike | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
) -> Analysis:
    """Align specimens by their landmarks, and compare groups of them.

    Parameters
    ----------
    file : path
        A table, a TPS file or a directory of TPS files.
    by : str, optional
        A column with at most 30 groups, whose means are compared.
    metric : {"riemannian", "full", "partial"}, default "riemannian"
        As for `glancelab.shape.shape_distance`.
    jitter, affine : float, optional
        Each adds a table of the specimens after a random change of this Riemannian distance.
    output : path, optional
        A directory for the tables, the figures and the matrix of all distances.
    report : path, optional
        An HTML page.
    skip_bad : bool, default False
        Skip specimens that lack a landmark, instead of raising an error.
    seed : int, default 0
        Determines the changes of `jitter` and `affine`.

    Returns
    -------
    Analysis
        With these tables.

        - `groups`: `group`, `specimens`, `rms_distance`.
        - `between means`, with several groups: `first`, `second`, `distance`.
        - `components`: `component`, `variance_fraction`.
        - `specimens`: `specimen`, `group`, `distance_from_mean`, and the scores `pc1` to `pc10`.
        - `means`: `group`, `landmark`, `x`, `y`.
        - `aligned`, `jitter` and `affine`: `specimen`, `landmark`, `x`, `y`.

    Examples
    --------
    >>> import pandas as pd
    >>> landmarks = {"specimen": [*"aaabbb"], "x": [0, 1, 0, 0, 2, 0], "y": [0, 0, 1, 0, 0, 1]}
    >>> pd.DataFrame(landmarks).to_csv("triangles.csv", index=False)
    >>> gl.shapes("triangles.csv")["groups"]["specimens"].tolist()
    [2]
    """
    with prepare_outputs([file], report, output) as output_directory:
        landmark_set = read_landmark_set(file)
        specimens = select_complete(landmark_set.specimens, file, skip_bad=skip_bad)
        sample = LandmarkSample(
            names=make_distinct_names(specimen.name for specimen in specimens),
            groups=_get_groups(specimens, by, file),
            landmarks=np.array([specimen.landmarks for specimen in specimens]),
            metric=metric,
        )
        builder = AnalysisBuilder(f"Shapes: {Path(file).name}")
        builder.add_notes(landmark_set.notes)
        if skipped_count := len(landmark_set.specimens) - len(specimens):
            builder.add_note(f"Left out {format_count(skipped_count, 'incomplete specimen')}.")
        _add_tables(builder, sample)
        for change, distance in (("jitter", jitter), ("affine", affine)):
            if distance is not None:
                caption = f"Each moved by a Riemannian distance of {distance:g}."
                builder.add_table(
                    change, sample.tabulate_perturbed(change, distance, seed), caption
                )
        methods = (
            f"{format_count(len(specimens), 'specimen')} of {sample.landmarks.shape[1]} landmarks. "
            f"Distances are {metric}, and means are full Procrustes means."
        )
        result = builder.build(methods=methods)
        if output_directory is not None:
            write_table(output_directory / "distances.csv", sample.tabulate_distance_matrix())
        write_report(result, report, output_directory)
    return result


def _get_groups(specimens: Sequence[Specimen], by: str | None, file: PathLike) -> np.ndarray:
    """Return each specimen's value in the column `by`, or "all"."""
    if by is None:
        return np.array(["all"] * len(specimens))
    column = normalize_column_name(by)
    if column not in specimens[0].columns:
        raise make_unknown_name_error(f"column of {file}", by, specimens[0].columns)
    groups = [specimen.columns[column] for specimen in specimens]
    if len(set(groups)) > _MAX_GROUPS:
        raise GlancelabError(
            f"{format_option('by', by)} gives {len(set(groups))} groups; "
            f"the limit is {_MAX_GROUPS}."
        )
    return np.array(groups)


def _add_tables(builder: AnalysisBuilder, sample: LandmarkSample) -> None:
    draw = bind_plot("plot_landmarks", sample.aligned, sample.pca, sample.groups)
    caption = (
        "The figure shows the aligned landmarks and the first two principal components. The table "
        "gives the root mean square (RMS) distance from each group's mean."
    )
    builder.add_table("groups", sample.tabulate_groups(), caption, is_main=True, draw=draw)
    caption = "The distances between the groups' means."
    builder.add_table("between means", sample.tabulate_mean_distances(), caption, is_main=True)
    caption = "The principal components in the tangent space."
    builder.add_table("components", sample.tabulate_components(), caption, is_main=True)
    caption = "Each specimen's distance from its group's mean, and its scores."
    builder.add_table("specimens", sample.tabulate_specimens(), caption)
    builder.add_table("means", sample.tabulate_means(), "Centred, and of size 1.")
    caption = "Rotated to the mean of all specimens."
    builder.add_table("aligned", tabulate_landmarks(sample.names, sample.aligned), caption)
