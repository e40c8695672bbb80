from pkgutil import iter_modules
from types import ModuleType

import pytest

import glancelab as gl


@pytest.mark.parametrize(
    "name", ["", "analysis", "experiments", "features", "models", "plots", "shape"]
)
def test_public_names_resolve_and_no_module_can_hide_one(name):
    package = getattr(gl, name) if name else gl
    public = {n for n in package.__all__ if not isinstance(getattr(package, n), ModuleType)}
    # The package `benchmark` is imported first; tests/benchmark checks that it hides nothing.
    public.discard("benchmark")
    assert public and not public & {module.name for module in iter_modules(package.__path__)}
