"""Reading text files."""

import math
from pathlib import Path

lazy import charset_normalizer

from glancelab.data.paths import PathLike
from glancelab.errors import GlancelabError

MAX_FILE_BYTES = 512 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252"]


def check_file_size(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> None:
    """Refuse a file that is missing or larger than `max_bytes`."""
    try:
        size = Path(path).stat().st_size
    except OSError as error:
        raise GlancelabError(f"{path}: {error.strerror}.") from error
    if size > max_bytes:
        raise GlancelabError(f"{path}: over the limit of {max_bytes >> 20} MB.")


def read_text(path: PathLike, max_bytes: int = MAX_FILE_BYTES) -> str:
    """Return the text of a UTF-8, UTF-16 or Windows-1252 file, with its line ends unchanged."""
    check_file_size(path, max_bytes)
    try:
        contents = Path(path).read_bytes()
    except OSError as error:
        raise GlancelabError(f"{path}: {error.strerror}.") from error
    # Tables are not prose: the default threshold rejects them, and a cell may name a charset.
    best_match = charset_normalizer.from_bytes(
        contents, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    ).best()
    if best_match is None:
        raise GlancelabError(f"{path}: not a text file in UTF-8, UTF-16 or Windows-1252.")
    return str(best_match)
