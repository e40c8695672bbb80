"""The `recognize` command: label images with a fitted model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from glancelab import defaults
from glancelab.compute.devices import use_device
from glancelab.compute.progress import track_progress
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.directories import gather_images
from glancelab.data.image_records import ImageRecord, Images
from glancelab.data.outputs import atomic_write, check_outputs
from glancelab.data.paths import PathLike, name_drawings
from glancelab.errors import GlancelabError
from glancelab.evaluation.predictions import tabulate_predictions
from glancelab.models.base import ImageModel
from glancelab.models.registry import NETWORK_MODEL, is_network_name, load, make_model
from glancelab.validation.options import format_option
lazy from glancelab.models.deep.zero_shot import make_zero_shot_classifier
lazy from glancelab.plots.canvas import encode_figure
lazy from glancelab.plots.images import plot_explanation


def recognize(
    model: ImageModel | PathLike,
    images: Images | PathLike,
    *,
    classes: Sequence[str] | None = None,
    settings: Mapping[str, object] | None = None,
    top: int = defaults.LABEL_COUNT,
    explain: PathLike | None = None,
    skip_bad: bool = False,
    jobs: int | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Label images with a fitted model, or zero-shot with a pretrained network.

    Parameters
    ----------
    model : ImageModel, str or path
        A fitted model or a model file; or a network, such as "microsoft/resnet-50", that has a
        classifier or a text tower.
    images : path, or sequence of paths or arrays
        Image files, directories or arrays.
    classes : sequence of str, optional
        The classes among which a network chooses. The default is a classifier's own labels.
    settings : mapping, optional
        The parameters of a network that is given by name, such as `templates`.
    top : int
        The number of best classes to list per image.
    explain : path, optional
        A directory in which to write a PNG figure of each image's evidence.
    skip_bad : bool
        Skip unreadable images with a warning instead of raising an error.
    jobs : int, optional
        The number of worker threads; by default, one per core.
    device : str, optional
        The device of the models that use PyTorch, such as "cpu" or "cuda".

    Returns
    -------
    pandas.DataFrame
        One row per image, in input order, with these columns:

        - `image`: the image's name.
        - `label`, `score`: the best class and its score, on the model's scale.
        - `top`: the `top` best classes, as a list of dicts with `label` and `score`.
        - `in_training`: whether the image is a training image or a copy of one.
        - `explanation`: the figure's path; only with `explain`.

    Examples
    --------
    >>> model = gl.learn("photos", None, "spectrum")
    >>> table = gl.recognize(model, "photos/level/0.png")
    >>> table[["label", "in_training"]].to_dict("records")
    [{'label': 'level', 'in_training': True}]
    """
    if top < 1:
        raise GlancelabError(f"{format_option('top')} must be 1 or more; got {top}.")
    with use_workers(jobs), use_device(device):
        fitted_model = _get_classifier(model, classes, settings or {})
        records = gather_images(images, skip_bad=skip_bad)
        explanation_paths = name_drawings(explain, [record.name for record in records], "evidence")
        check_outputs(*((path, output_kinds.IMAGE) for path in explanation_paths))
        table = tabulate_predictions(fitted_model, records, top)
        if explain is not None:
            _write_explanations(fitted_model, records, explanation_paths)
            table["explanation"] = [str(path) for path in explanation_paths]
    return table


def _get_classifier(
    model: ImageModel | PathLike, classes: Sequence[str] | None, settings: Mapping[str, object]
) -> ImageModel:
    if is_network_name(model):
        return make_zero_shot_classifier(make_model(str(model), **settings), classes)
    instance = model if isinstance(model, ImageModel) else load(model)
    is_unfitted_network = instance.name == NETWORK_MODEL and not instance.has_classifier
    if settings or (classes is not None and not is_unfitted_network):
        option = format_option("settings" if settings else "classes")
        raise GlancelabError(
            f"{option} needs a network's name, such as microsoft/resnet-50. Omit it for this model."
        )
    return make_zero_shot_classifier(instance, classes) if is_unfitted_network else instance


def _write_explanations(model: ImageModel, records: list[ImageRecord], paths: list[Path]) -> None:
    with track_progress("Explaining", len(records)) as advance:
        for record, path in zip(records, paths, strict=True):
            figure = plot_explanation(model.explain_prediction(record))[0].figure
            with atomic_write(path, output_kinds.IMAGE) as file:
                file.write(encode_figure(figure, "png"))
            advance(1)
