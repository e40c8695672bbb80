"""Bindings of two VLFeat functions, through ctypes. Debian's package is libvlfeat-dev."""

import ctypes
import ctypes.util
from ctypes import POINTER, c_double, c_float, c_int, c_size_t, c_void_p

import numpy as np

_path = ctypes.util.find_library("vl")
library = ctypes.CDLL(_path) if _path else None
if library:
    library.vl_dsift_new_basic.restype = c_void_p
    library.vl_set_num_threads(c_size_t(1))


class _DsiftFilter(ctypes.Structure):
    """The start of VlDsiftFilter: its accessors are inline, so the library lacks them."""

    _fields_ = (
        ("sizes_steps_and_bounds", c_int * 8),
        ("geometry", c_int * 5),
        ("use_flat_window", c_int),
        ("window_size", c_double),
        ("frame_count", c_int),
        ("descriptor_size", c_int),
        ("frames", c_void_p),
        ("descriptors", POINTER(c_float)),
    )


def dense_sift(grey, step, size):
    """Return flat-window descriptors of the patches whose first cell is centred on a grid point."""
    height, width = grey.shape
    handle = c_void_p(library.vl_dsift_new_basic(width, height, step, size // 4))
    state = ctypes.cast(handle, POINTER(_DsiftFilter)).contents
    state.use_flat_window = 1
    library.vl_dsift_process(handle, c_void_p(grey.ctypes.data))
    descriptors = np.ctypeslib.as_array(state.descriptors, (state.frame_count, 128)).copy()
    library.vl_dsift_delete(handle)
    return descriptors


def fisher_vector(points, mixture):
    components, size = mixture.means.shape
    vector = np.empty(2 * components * size, np.float32)
    single_precision = 1
    improved = 3

    def get_pointer(array):
        return c_void_p(array.ctypes.data)

    library.vl_fisher_encode(
        get_pointer(vector),
        single_precision,
        get_pointer(mixture.means),
        c_size_t(size),
        c_size_t(components),
        get_pointer(mixture.variances),
        get_pointer(mixture.weights),
        get_pointer(points),
        c_size_t(len(points)),
        improved,
    )
    return vector
