"""Size limits for large arrays, checked before a job starts."""

import math
import os
import shutil
import tempfile

import numpy as np
from numpy.typing import DTypeLike

from glancelab.compute.cache import get_cache_directory
from glancelab.errors import GlancelabError

MAX_ARRAY_BYTES = 16 * 2**30
IN_MEMORY_BYTES = 2**30


def check_array_size(size_in_bytes: int, description: str, remedy: str) -> None:
    """Raise `GlancelabError` if `size_in_bytes` exceeds `MAX_ARRAY_BYTES`."""
    if size_in_bytes > MAX_ARRAY_BYTES:
        raise GlancelabError(
            f"{description} would take {size_in_bytes / 2**30:,.0f} GB, over the limit of "
            f"{MAX_ARRAY_BYTES // 2**30} GB; {remedy}."
        )


def allocate_large_array(shape: tuple[int, int], dtype: DTypeLike, description: str) -> np.ndarray:
    """Return an uninitialised array. Above `IN_MEMORY_BYTES`, it maps a temporary file."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= IN_MEMORY_BYTES:
        return np.empty(shape, dtype)
    directory = get_cache_directory()
    directory.mkdir(parents=True, exist_ok=True)
    free_bytes = shutil.disk_usage(directory).free
    if size > 0.9 * free_bytes:
        raise GlancelabError(
            f"{description} would take {size / 2**30:,.1f} GB, and {directory} has "
            f"{free_bytes / 2**30:,.1f} GB free. Use fewer images or a smaller model, or set "
            "GLANCELAB_CACHE to a larger disk."
        )
    with tempfile.TemporaryFile(dir=directory) as file:
        # Reserve the space, since a full disk under a memory map raises SIGBUS.
        if hasattr(os, "posix_fallocate"):
            os.posix_fallocate(file.fileno(), 0, size)
        return np.asarray(np.memmap(file, dtype, "w+", shape=shape))
