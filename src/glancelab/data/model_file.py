"""The `.glance` format: a zip of one JSON document and plain arrays. Reading one runs no code."""

import dataclasses
import json
import zipfile
import zlib
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any

import numpy as np

from glancelab.compute.limits import MAX_ARRAY_BYTES
from glancelab.data import output_kinds
from glancelab.data.outputs import atomic_write
from glancelab.data.paths import PathLike
from glancelab.errors import ModelFileError
from glancelab.version import __version__

FORMAT_VERSION = 2
_DOCUMENT_NAME = "model.json"
# What reading or assembling the contents of a damaged file can raise.
_DAMAGE_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    MemoryError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


@dataclasses.dataclass(frozen=True)
class StoredPart:
    """A dataclass that model files can hold, with the stored key of each of its fields."""

    part_type: type
    keys: Mapping[str, str]


STORED_PARTS: dict[str, StoredPart] = {}


def storable[Part: type](
    name: str, keys: Mapping[str, str] | None = None
) -> Callable[[Part], Part]:
    """Register a dataclass for model files.

    Parameters
    ----------
    name : str
        The stored name of the part. It is part of the file format.
    keys : mapping of str to str, optional
        The stored key of each field whose Python name differs from it. Keys are part of the file
        format, so a renamed field needs an entry.
    """

    def register_part(part_type: Part) -> Part:
        default_keys = {field.name: field.name for field in dataclasses.fields(part_type)}
        STORED_PARTS[name] = StoredPart(part_type, default_keys | dict(keys or {}))
        return part_type

    return register_part


def _encode_fields(fields: Mapping[str, object], arrays: list[np.ndarray]) -> dict[str, object]:
    return {key: _encode_value(value, arrays) for key, value in fields.items()}


def _encode_value(value: object, arrays: list[np.ndarray]) -> object:
    """Return `value` as JSON data. Each array is appended to `arrays` and becomes a reference."""
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"$array": f"arrays/{len(arrays) - 1}.npy"}
    if dataclasses.is_dataclass(value):
        name = next(name for name, part in STORED_PARTS.items() if part.part_type is type(value))
        fields = {key: getattr(value, field) for field, key in STORED_PARTS[name].keys.items()}
        return {"$part": name, **_encode_fields(fields, arrays)}
    if isinstance(value, dict):
        return _encode_fields(value, arrays)
    if isinstance(value, list | tuple):
        return [_encode_value(item, arrays) for item in value]
    if isinstance(value, PurePath):
        return str(value)
    return value.item() if isinstance(value, np.generic) else value


def _decode_value(value: object, archive: zipfile.ZipFile) -> Any:
    """Invert `_encode_value`. Lists become tuples."""
    if isinstance(value, list):
        return tuple(_decode_value(item, archive) for item in value)
    if not isinstance(value, dict):
        return value
    if "$array" in value:
        with archive.open(value["$array"]) as file:
            return np.lib.format.read_array(file, allow_pickle=False)
    fields = {key: _decode_value(item, archive) for key, item in value.items() if key != "$part"}
    if "$part" not in value:
        return fields
    stored_part = STORED_PARTS[value["$part"]]
    part = stored_part.part_type
    field_names = {key: field for field, key in stored_part.keys.items()}
    fields = {field_names[key]: item for key, item in fields.items()}
    # NumPy turns an array of no dimensions into a scalar, which was written as a plain number.
    for field in dataclasses.fields(part):
        if field.type is np.ndarray and isinstance(fields.get(field.name), int | float):
            fields[field.name] = np.array(fields[field.name])
    return part(**fields)


def write_model_file(
    path: PathLike,
    model: str,
    contents: Mapping[str, object],
    kind: output_kinds.OutputKind = output_kinds.MODEL_FILE,
) -> None:
    """Write the `contents` of the registered `model`: JSON values, arrays and storable parts."""
    arrays: list[np.ndarray] = []
    header = {"format": FORMAT_VERSION, "glancelab": __version__, "model": model}
    document = json.dumps(header | _encode_fields(contents, arrays), indent=1)
    with (
        atomic_write(path, kind) as file,
        zipfile.ZipFile(file, "w", compresslevel=1) as archive,
    ):
        archive.writestr(zipfile.ZipInfo(_DOCUMENT_NAME), document)
        for index, array in enumerate(arrays):
            # Sparse histograms compress tenfold; deflating dense floats only costs time.
            is_sparse = np.count_nonzero(array) < array.size / 2
            archive.compression = zipfile.ZIP_DEFLATED if is_sparse else zipfile.ZIP_STORED
            with archive.open(f"arrays/{index}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def read_model_file[Model](
    path: PathLike, get_builder: Callable[[str], Callable[..., Model]]
) -> Model:
    """Read a model file, or raise `ModelFileError`.

    `get_builder(name)` must import the storable parts of the model `name`, and return a function
    that takes the file's contents as keyword arguments.
    """
    written_by = __version__
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_ARRAY_BYTES:
                raise ModelFileError(f"{path}: over the limit of {MAX_ARRAY_BYTES >> 30} GB.")
            document = json.loads(archive.read(_DOCUMENT_NAME))
            written_by = str(document.pop("glancelab"))
            if (version := document.pop("format")) > FORMAT_VERSION:
                raise ModelFileError(
                    f"{path}: written by a newer glancelab ({written_by}, format {version}). "
                    "Upgrade glancelab to open it."
                )
            build = get_builder(document.pop("model"))
            return build(**_decode_value(document, archive))
    except ModelFileError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelFileError(f"{path}: {error.strerror}. `glancelab learn` makes one.") from error
    except _DAMAGE_ERRORS as error:
        version_hint = "" if written_by == __version__ else f", or needs glancelab {written_by}"
        raise ModelFileError(
            f"{path}: damaged or not a model file{version_hint}. Copy it again or retrain it."
        ) from error
