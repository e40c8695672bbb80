"""The `features` command: a model's activations for a list of images."""

from collections.abc import Mapping
from typing import cast

import numpy as np

from glancelab import defaults
from glancelab.compute.clusters import ClusterTarget, use_cluster
from glancelab.compute.context import issue_warning
from glancelab.compute.devices import use_device
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.directories import gather_images
from glancelab.data.image_records import ImageRecord, Images
from glancelab.data.image_sets import ImageSet, read_image_set
from glancelab.data.outputs import atomic_write, check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.models.adapters import prepare_inputs, resolve_model
from glancelab.models.base import ImageModel
from glancelab.models.protocols import (
    Estimator,
    Models,
    Transformer,
    can_transform,
    get_model_name,
    is_zero_shot,
)
from glancelab.models.registry import DEFAULT_MODEL, is_model_file, load
from glancelab.validation.options import format_option


def extract_features(
    images: Images | PathLike,
    model: Models = DEFAULT_MODEL,
    *,
    layer: str | None = None,
    output: PathLike | None = None,
    train: PathLike | ImageSet | None = None,
    settings: Mapping[str, object] | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
    cluster: ClusterTarget = None,
) -> dict[str, np.ndarray]:
    """Compute a model's activations for each image.

    Parameters
    ----------
    images : path, or sequence of paths or arrays
        Image files, directories or arrays.
    model : str, path or estimator
        A model file, a fitted model, a model name or an unfitted estimator. The last two are
        fitted on `train` or, without it, on `images` with no labels.
    layer : str, optional
        One of the model's `layers`. The default, "vector", is the classifier's input. A network
        also takes a module's name, several joined by commas, or "all".
    output : path, optional
        The NPZ file in which to save the result.
    train : path or ImageSet, optional
        The labelled image set on which an unfitted model is trained.
    settings : mapping, optional
        The parameters of an unfitted model, by name.
    skip_bad : bool
        Skip unreadable images with a warning instead of raising an error.
    seed : int
        The seed of an unfitted model.
    jobs : int, optional
        The number of worker threads; by default, one per core.
    device : str, optional
        The device of the models that use PyTorch, such as "cpu" or "cuda".
    cluster : str or Dask client, optional
        Where batches of images are encoded; see `use_cluster`.

    Returns
    -------
    dict of str to ndarray
        `features`, with one row per image, and `files`, of shape (images,), with the images'
        names in the same order. Some layers add further arrays. With several layers of a network,
        `layers` names the layer of each column.

    Examples
    --------
    >>> arrays = gl.extract_features("photos/level", "spectrum")
    >>> len(arrays["features"]), arrays["files"].shape
    (8, (8,))
    """
    fitted_model = _get_fitted_model(model)
    if fitted_model is not None and (settings or train is not None):
        option = format_option("settings" if settings else "train")
        raise GlancelabError(f"This model is already fitted; {option} needs a model's name.")
    encoder = resolve_model(model, settings, seed) if fitted_model is None else fitted_model
    _check_layer(encoder, layer, has_training_set=train is not None)
    check_outputs((output, output_kinds.FEATURES))
    with use_workers(jobs), use_device(device), use_cluster(cluster):
        records = gather_images(images, skip_bad=skip_bad)
        if train is not None:
            training = read_image_set(train, skip_bad=skip_bad)
            encoder.fit(prepare_inputs(encoder, training.images), training.labels)
        elif fitted_model is None:
            _fit_without_labels(encoder, records, layer)
        if isinstance(encoder, ImageModel):
            arrays = encoder.compute_activations(records, layer)
        else:
            vectors = cast(Transformer, encoder).transform(prepare_inputs(encoder, records))
            arrays = {"features": np.asarray(vectors)}
    arrays["files"] = np.array([record.name for record in records])
    if output is not None:
        with atomic_write(output, output_kinds.FEATURES) as file:
            np.savez(file, allow_pickle=False, **arrays)
    return arrays


def _get_fitted_model(model: Models) -> ImageModel | None:
    """Return `model` if it is fitted, its contents if it is a model file, and otherwise None."""
    if isinstance(model, ImageModel) and model.has_encoder:
        return model
    return load(cast(PathLike, model)) if is_model_file(model) else None


def _check_layer(model: Estimator, layer: str | None, *, has_training_set: bool) -> None:
    if isinstance(model, ImageModel):
        model.check_layer(layer)
        has_classes = has_training_set or model.has_classifier or is_zero_shot(model)
        if layer == "scores" and not has_classes:
            raise GlancelabError(
                f"{format_option('layer', layer)} needs classes. Give a model file, or a labelled "
                f"image set as {format_option('train')}."
            )
    elif layer is not None:
        raise GlancelabError(
            f"{get_model_name(model)} has no layers, only `transform`. "
            f"Omit {format_option('layer', layer)}."
        )
    elif not can_transform(model):
        raise GlancelabError(f"{get_model_name(model)} has no `transform`, so it has no features.")


def _fit_without_labels(model: Estimator, records: list[ImageRecord], layer: str | None) -> None:
    if not isinstance(model, ImageModel):
        try:
            model.fit(prepare_inputs(model, records), None)  # type: ignore[arg-type]
        except (TypeError, ValueError) as error:
            raise GlancelabError(
                f"Your estimator could not be fitted without labels ({error}). "
                f"Use {format_option('train')}."
            ) from error
        return
    model.fit_features(records)
    if model.learns_features and layer not in model.fixed_layers:
        issue_warning(
            f"{model.name} learned its features from these very images. If they are test "
            f"images, give a model file or {format_option('train')} instead."
        )
