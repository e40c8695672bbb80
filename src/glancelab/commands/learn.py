"""The `learn` command: train a model on a labelled image set and save it."""

from collections.abc import Mapping

from glancelab import defaults
from glancelab.compute.devices import use_device
from glancelab.compute.workers import use_workers
from glancelab.data import output_kinds
from glancelab.data.annotations import has_boxes, read_annotations
from glancelab.data.boxes import BACKGROUND
from glancelab.data.directories import gather_images
from glancelab.data.image_sets import (
    ImageSet,
    concatenate_image_sets,
    read_image_set,
    read_unlabelled,
)
from glancelab.data.outputs import check_outputs
from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError
from glancelab.evaluation.splits import check_class_sizes, check_multiclass
from glancelab.evaluation.training_sets import exclude_learned_images, sample_shots
from glancelab.models.adapters import add_prior_setting, resolve_model
from glancelab.models.base import ImageModel
from glancelab.models.incremental import IncrementalModel
from glancelab.models.protocols import BoxLearner, Models, can_fit_boxes
from glancelab.models.registry import DEFAULT_MODEL, load
from glancelab.validation.options import format_option


def learn(
    folder: PathLike | ImageSet,
    output: PathLike | None = None,
    model: Models | None = None,
    *,
    shots: int | None = None,
    background: PathLike | ImageSet | None = None,
    prior: PathLike | None = None,
    update: PathLike | None = None,
    settings: Mapping[str, object] | None = None,
    skip_bad: bool = False,
    seed: int = defaults.SEED,
    jobs: int | None = None,
    device: str | None = None,
) -> ImageModel:
    """Train a model on a labelled image set, and optionally save it.

    Parameters
    ----------
    folder : path or ImageSet
        A directory with one subdirectory per class, or a table of images and labels. The model
        `detector` also accepts bounding-box annotations.
    output : path, optional
        The model file to write.
    model : str or ImageModel, optional
        A model name or an unfitted glancelab model; by default, "fisher".
    shots : int, optional
        Train on this many random images per class; by default, on all.
    background : path or ImageSet, optional
        Images that form the additional class "background".
    prior : path, optional
        Class directories of other categories, from which a Bayesian model learns its prior.
    update : path, optional
        The file of a `constellation`, `deep` or `deformable` model to continue training. It keeps
        its settings and prior, and images that it has already learned are skipped.
    settings : mapping, optional
        Model parameters by name.
    skip_bad : bool
        Skip unreadable images with a warning instead of raising an error.
    seed : int
        The seed of the model and of the selection of `shots`.
    jobs : int, optional
        The number of worker threads; by default, one per core.
    device : str, optional
        The device of the models that use PyTorch, such as "cpu" or "cuda".

    Returns
    -------
    ImageModel
        The fitted model.

    Examples
    --------
    >>> model = gl.learn("photos", "gratings.glance", "spectrum", shots=3)
    >>> model.classes_.tolist()
    ['level', 'slanted', 'upright']
    """
    if update is None:
        learner = _make_learner(model, add_prior_setting(settings, prior), seed)
    else:
        learner = _load_updatable_model(update)
        if settings or prior or model not in (None, learner.name):
            raise GlancelabError(
                f"{update} keeps its model, settings and prior. With {format_option('update')}, "
                "omit those options."
            )
    if shots is not None and shots < 1:
        raise GlancelabError(f"{format_option('shots')} must be 1 or more; got {shots}.")
    check_outputs((output, output_kinds.MODEL_FILE), inputs=[folder])
    with use_workers(jobs), use_device(device):
        if can_fit_boxes(learner) and has_boxes(folder):
            if shots is not None:
                raise GlancelabError(
                    f"{format_option('shots', shots)} needs class directories, but {folder} has "
                    "bounding boxes, all of which are learned."
                )
            _fit_annotations(learner, folder, background, skip_bad=skip_bad)
        else:
            images = _read_training_set(folder, background, shots, seed, skip_bad=skip_bad)
            if update is not None:
                images = exclude_learned_images(images, learner)
            elif not learner.has_background_model:
                check_multiclass(images)
            if len(images):
                fit = learner.partial_fit if isinstance(learner, IncrementalModel) else learner.fit
                fit(images.images, images.labels)
    if output is not None:
        learner.save(output)
    return learner


def _make_learner(model: Models | None, settings: Mapping[str, object], seed: int) -> ImageModel:
    learner = resolve_model(DEFAULT_MODEL if model is None else model, settings, seed)
    if not isinstance(learner, ImageModel):
        raise GlancelabError(
            "A model file holds no code, so it cannot hold your own estimator. Use `evaluate`."
        )
    return learner


def _load_updatable_model(path: PathLike) -> IncrementalModel:
    model = load(path)
    if not isinstance(model, IncrementalModel):
        raise GlancelabError(
            f"{path}: {model.name} must be retrained on all images; only constellation, deep and "
            "deformable can be updated."
        )
    return model


def _fit_annotations(
    learner: BoxLearner,
    source: PathLike | ImageSet,
    background: PathLike | ImageSet | None,
    *,
    skip_bad: bool,
) -> None:
    negatives = [] if background is None else gather_images(str(background), skip_bad=skip_bad)
    annotations = read_annotations(str(source), for_training=True, skip_bad=skip_bad)
    learner.fit_boxes(annotations, negatives)


def _read_training_set(
    source: PathLike | ImageSet,
    background: PathLike | ImageSet | None,
    shots: int | None,
    seed: int,
    *,
    skip_bad: bool,
) -> ImageSet:
    images = read_image_set(source, skip_bad=skip_bad)
    check_class_sizes(images, shots or 1, "learning")
    if shots is not None:
        images = sample_shots(images, shots, seed)
    if background is None:
        return images
    background_images = read_unlabelled(background, BACKGROUND, skip_bad=skip_bad)
    return concatenate_image_sets(images.name, [images, background_images])
