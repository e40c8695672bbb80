"""Selection of the device for models that can use PyTorch."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from types import ModuleType
from typing import TYPE_CHECKING

from glancelab.compute.context import get_context, use_context
from glancelab.compute.extras import import_optional
from glancelab.errors import GlancelabError, format_count
from glancelab.validation.options import format_option

if TYPE_CHECKING:
    from torch import device as TorchDevice  # noqa: N812


def import_deep_module(module: str, purpose: str) -> ModuleType:
    """Import a `module` of the extra `deep`. `purpose` is the subject of the error message."""
    return import_optional(module, "deep", purpose)


def _explain_unavailability(torch: ModuleType, device_type: str, index: int) -> str | None:
    """Return why PyTorch cannot use a device, or None if it can."""
    if device_type == "cuda":
        if not torch.backends.cuda.is_built():
            return f"PyTorch {torch.__version__} was built without CUDA, so it finds no GPU"
        gpu_count = torch.cuda.device_count()
        if gpu_count == 0:
            return "PyTorch finds no NVIDIA GPU"
        if index >= gpu_count:
            return f"PyTorch finds {format_count(gpu_count, 'NVIDIA GPU')}"
    if device_type == "mps" and not torch.backends.mps.is_available():
        return "PyTorch finds no Apple GPU"
    return None


def get_torch_device(name: str | None = None) -> TorchDevice | None:
    """Return PyTorch's device for `name`, or None for "cpu", which uses the Numba kernels.

    `name` defaults to the context's device. "torch:cpu" runs the GPU code path on the CPU, which
    tests it on machines without a GPU.
    """
    name = (name or get_context().device).strip().lower()
    if name == "cpu":
        return None
    device_type, _, index = name.partition(":")
    is_cuda = device_type == "cuda" and (index or "0").isdecimal()
    if not is_cuda and name not in ("torch:cpu", "mps"):
        raise GlancelabError(f"Unknown device {name!r}. Choose cpu, cuda, cuda:N or mps.")
    torch = import_deep_module("torch", f"The device {name}")
    gpu_index = int(index or 0) if is_cuda else 0
    if cause := _explain_unavailability(torch, device_type, gpu_index):
        remedy = format_option("device", "cpu")
        raise GlancelabError(f"Cannot use the device {name}: {cause}. Use {remedy}.")
    return torch.device(name.removeprefix("torch:"))


def uses_triton(device: TorchDevice) -> bool:
    """Return whether GLANCELAB_TRITON=1 selects Triton kernels, and they run on `device`.

    Triton needs an NVIDIA GPU of compute capability 8.0 or more, and a C compiler for its launcher.
    """
    is_selected = os.environ.get("GLANCELAB_TRITON") == "1"
    if not is_selected or device.type != "cuda" or find_spec("triton") is None:
        return False
    torch = import_deep_module("torch", f"The device {device}")
    has_compiler = bool(os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang"))
    return has_compiler and torch.cuda.get_device_capability(device) >= (8, 0)


@contextmanager
def use_device(name: str | None) -> Iterator[None]:
    """Set the device, inside a `with` block, of the models whose `device` parameter is None.

    Parameters
    ----------
    name : {"cpu", "cuda", "cuda:N", "mps"} or None
        Any device but "cpu" needs the extra `deep`. None leaves the current device unchanged.

    Raises
    ------
    GlancelabError
        If the device is unknown or unavailable.
    """
    get_torch_device(name)
    context = get_context()
    with use_context(replace(context, device=name or context.device)):
        yield
