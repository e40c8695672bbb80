"""Labelled images, from a directory of class directories, a table, or a data set's name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from glancelab.compute.context import issue_warning
from glancelab.data.directories import describe_ignored, find_images, gather_images
from glancelab.data.image_records import ImageRecord, try_open_images
from glancelab.data.labels import check_label_spelling
from glancelab.data.named_sets import NAMED_SETS, fetch_named_set
from glancelab.data.paths import PathLike
from glancelab.data.tables.files import read_table
from glancelab.data.tables.table import normalize_column_name
from glancelab.errors import GlancelabError, format_list, make_unknown_name_error
from glancelab.validation.options import format_option
lazy from glancelab.data.annotations.splits import is_split_name
lazy from glancelab.data.annotations.yolo import is_yolo_directory

# The required columns of a table of images, with their other accepted names.
ROLES = {
    "image": ("file", "filename", "file_name", "path", "filepath", "image_path", "images"),
    "label": ("class", "category", "labels"),
}
# The column that holds each image's parent directory, for `group_by="folder"`.
DIRECTORY_COLUMN = "folder"


@dataclass(frozen=True)
class ImageSet:
    """Readable images with their labels, as `read_image_set` returns them.

    Attributes
    ----------
    name : str
        The source: a path or a data set's name.
    images : list of ImageRecord
        The images, which every model accepts as `X`.
    labels : ndarray of shape (n_images,)
        Each image's class.
    columns : dict of str to ndarray of shape (n_images,)
        The other columns of a table. For class directories, `folder` holds each image's parent
        directory, relative to the source.
    notes : list of str
        Descriptions of the files that were ignored or skipped.
    """

    name: str
    images: list[ImageRecord]
    labels: np.ndarray
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.images)

    def __repr__(self) -> str:
        return f"ImageSet({self.name!r}, {len(self)} images, {len(self.classes)} classes)"

    @property
    def classes(self) -> np.ndarray:
        """The distinct labels, sorted, of shape (n_classes,)."""
        return np.unique(self.labels)

    def select_rows(self, rows: Sequence[int] | np.ndarray) -> ImageSet:
        """Return a subset of the images.

        Parameters
        ----------
        rows : array-like of int
            The indices of the images, in the order of the result.
        """
        indices = np.asarray(rows, dtype=int)
        columns = {name: values[indices] for name, values in self.columns.items()}
        images = [self.images[index] for index in indices]
        return ImageSet(self.name, images, self.labels[indices], columns, self.notes)

    def has_column(self, name: str) -> bool:
        """Return whether a column exists.

        Parameters
        ----------
        name : str
            The column's name, in any letter case.
        """
        return normalize_column_name(name) in self.columns

    def get_column(self, name: str) -> np.ndarray:
        """Return the (n_images,) values of a column.

        Parameters
        ----------
        name : str
            The column's name, in any letter case. An unknown name raises `GlancelabError`.
        """
        if not self.has_column(name):
            raise make_unknown_name_error(f"column of {self.name}", name, self.columns)
        return self.columns[normalize_column_name(name)]


@dataclass(frozen=True)
class _Listing:
    """Image files that are not yet decoded, with their columns, which include `label`."""

    files: list[Path]
    columns: dict[str, list[str]]
    notes: tuple[str, ...] = ()


def concatenate_image_sets(name: str, image_sets: Sequence[ImageSet]) -> ImageSet:
    """Return the images and labels of all `image_sets`, without their columns and notes."""
    images = [image for image_set in image_sets for image in image_set.images]
    return ImageSet(name, images, np.concatenate([image_set.labels for image_set in image_sets]))


def read_image_set(source: PathLike | ImageSet, *, skip_bad: bool = False) -> ImageSet:
    """Read labelled images, and check that each can be decoded.

    Parameters
    ----------
    source : str, path or ImageSet
        A directory with one subdirectory per class; a CSV or xlsx file with the columns `image`
        and `label`, whose paths are relative to the file; or "caltech101" or "scenes15", which
        are downloaded once. An `ImageSet` is returned unchanged.
    skip_bad : bool, default=False
        Whether to skip unreadable images with a warning.

    Returns
    -------
    ImageSet
        The images, with their `labels` and `classes`.

    Raises
    ------
    GlancelabError
        If `source` holds no labelled images, or if an image is unreadable without `skip_bad`.
    """
    if isinstance(source, ImageSet):
        return source
    listing = _list_source(source)
    notes = list(listing.notes)
    for note in notes:
        issue_warning(note)
    records = try_open_images(listing.files, skip_bad=skip_bad)
    is_readable = np.array([record is not None for record in records])
    if not is_readable.all():
        unreadable_files = [listing.files[index] for index in np.flatnonzero(~is_readable)]
        notes.append(f"Skipped as unreadable: {format_list(unreadable_files)}.")
    # macOS stores accents decomposed, and a name must denote the same class on every platform.
    labels = [unicodedata.normalize("NFC", label) for label in listing.columns["label"]]
    columns = {
        name: np.array(values)[is_readable]
        for name, values in listing.columns.items()
        if name != "label"
    }
    images = [record for record in records if record is not None]
    return ImageSet(str(source), images, np.array(labels)[is_readable], columns, notes)


def read_unlabelled(source: PathLike | ImageSet, label: str, *, skip_bad: bool = False) -> ImageSet:
    """Return every image of `source`, all with the same `label`."""
    if isinstance(source, ImageSet):
        return replace(source, labels=np.full(len(source), label))
    images = gather_images(source, skip_bad=skip_bad)
    return ImageSet(str(source), images, np.full(len(images), label))


def _make_yolo_error(path: Path) -> GlancelabError:
    return GlancelabError(
        f"{path}: a YOLO data set holds boxes, not classes of whole images. Use `learn` with "
        f"{format_option('model', 'detector')}, or `detect` with {format_option('truth')}."
    )


def _list_source(source: PathLike) -> _Listing:
    path = Path(source)
    if path.is_dir():
        return _list_class_directories(path)
    if path.is_file():
        return _list_table(path)
    if str(source) in NAMED_SETS:
        return _list_class_directories(fetch_named_set(str(source)))
    raise GlancelabError(
        f"{source}: no such directory or file. Give a directory of class directories, a CSV of "
        f"images and labels, or one of: {', '.join(NAMED_SETS)}."
    )


def _list_class_directories(root: Path) -> _Listing:
    ignored: list[Path] = []
    all_files = find_images(root, ignored)
    depth = len(root.parts)
    files = [file for file in all_files if len(file.parts) > depth + 1]
    if not files:
        cause = "its images are not in subdirectories" if all_files else "it holds no images"
        raise GlancelabError(f"{root}: {cause}. Make one subdirectory of images for each class.")
    labels = [file.parts[depth] for file in files]
    has_yolo_layout = all(name == "images" or is_split_name(name) for name in set(labels))
    if has_yolo_layout and is_yolo_directory(root):
        raise _make_yolo_error(root)
    ignored += [file for file in all_files if len(file.parts) == depth + 1]
    notes = [describe_ignored(ignored)] if ignored else []
    listed_names = {*labels, *(path.name for path in ignored if path.parent == root)}
    empty_classes = sorted({path.name for path in root.iterdir() if path.is_dir()} - listed_names)
    if empty_classes:
        notes.append(f"Ignored class directories without images: {format_list(empty_classes)}.")
    parents = ["/".join(file.parts[depth:-1]) for file in files]
    return _Listing(files, {"label": labels, DIRECTORY_COLUMN: parents}, tuple(notes))


def _list_table(path: Path) -> _Listing:
    if path.suffix.lower() in (".yaml", ".yml"):
        raise _make_yolo_error(path)
    table = read_table(path, ROLES)
    for role in ROLES:
        table.get_required(role)
    check_label_spelling(path, "labels", table["label"])
    columns = {name: table[name].tolist() for name in table.names}
    files = [path.parent / name.replace("\\", "/") for name in columns.pop("image")]
    return _Listing(files, columns)
