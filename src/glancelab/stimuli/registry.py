"""Stimulus generators by name. Importing this module does not import them."""

import pkgutil

from glancelab.errors import make_unknown_name_error
lazy from glancelab.stimuli.base import StimulusKind
lazy from glancelab.validation.parameters import check_parameters

KINDS = {
    "dots": "dots:ThreeDots",
    "dot-masks": "dots:DotMasks",
    "dot-patterns": "dots:DotPatterns",
    "degraded": "photographs:DegradedPhotographs",
    "silhouettes": "silhouettes:NovelSilhouettes",
    "masked-silhouettes": "silhouettes:MaskedSilhouettes",
    "embryos": "embryos:Embryos",
    "curbs": "curbs:Curbs",
}


def get_stimulus_class(name: str) -> type[StimulusKind]:
    """Return the generator class that is registered as `name`."""
    if name not in KINDS:
        raise make_unknown_name_error("kind of stimulus", name, KINDS)
    return pkgutil.resolve_name(f"glancelab.stimuli.{KINDS[name]}")


def stimulus_kind(name: str, **settings: object) -> StimulusKind:
    """Create a stimulus generator.

    Parameters
    ----------
    name : str
        One of "dots", "dot-masks", "dot-patterns", "degraded", "silhouettes",
        "masked-silhouettes", "embryos" and "curbs".
    **settings
        The generator's parameters.

    Returns
    -------
    StimulusKind
        With `labels`, `draw_stimulus(label, index, seed)` and `image_set(count, seed)`.

    Examples
    --------
    >>> import glancelab as gl
    >>> dots = gl.stimulus_kind("dots", disc=True)
    >>> dots.labels
    ['even', 'bisection', 'vernier', 'both']
    >>> len(dots.image_set(2))
    8
    """
    generator_class = get_stimulus_class(name)
    arguments = generator_class.make_arguments(settings)
    check_parameters(generator_class, name, arguments)
    return generator_class(**arguments)
