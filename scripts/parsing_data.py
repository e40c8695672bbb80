"""The fonts, photographs and words that fit and score `parse`, in three disjoint splits.

Parameters are fitted on "training" and settings chosen on "validation"; "test" is only scored.
Each font package is a Debian package, unpacked with `dpkg -x` into a directory of its name.
"""

import re
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

import matplotlib

from glancelab.data.images import as_float, decode_image, rescale_image

FONT_PACKAGES = {
    "training": (
        "comic-neue dosis ebgaramond freefont-ttf go inconsolata jura lato league-spartan "
        "oldstandard open-sans play quicksand roboto-slab roboto-unhinted urw-base35 vollkorn"
    ),
    "validation": "b612 cantarell crosextra-caladea firacode",
    "test": "cabin karla lindenhill manrope oxygen paratype sil-charis",
}
# Symbols, scripts, small capitals, hairlines and variable fonts.
_EXCLUDED_FONTS = re.compile(
    r"D050|Symbols|Z003|Smallcaps|Tamil|Hairline|Thin|ExtraLight|Display|\["
)
LANDSCAPES = ("coast", "forest", "mountain", "open_country")
_SCENE_RANGES = {"training": slice(0, 120), "validation": slice(120, 150), "test": slice(150, None)}
_CATEGORY_REMAINDERS = {"training": (0, 1, 2), "validation": (3,), "test": (4,)}
# These often show faces or print, which would be mislabelled as background.
_EXCLUDED_CATEGORIES = re.compile(
    "Faces|buddha|dollar_bill|stop_sign|garfield|snoopy|watch|camera|cellphone|laptop|airplanes|"
    "Motorbikes|brain|stapler|metronome|accordion|wheelchair|ferry|helicopter"
)
# Caltech's first 46 portraits show three people, and the next 84 show four others.
_PORTRAIT_RANGES = {"training": slice(0, 46), "validation": slice(0, 46), "test": slice(46, 130)}


def list_fonts(font_directory, split):
    """Return a list of font files for each package of `split`."""
    families = []
    for package in FONT_PACKAGES[split].split():
        paths = sorted((font_directory / f"fonts-{package}").rglob("*.[ot]tf"))
        if not paths:
            raise SystemExit(f"{font_directory} lacks the unpacked package fonts-{package}.")
        families.append([path for path in paths if not path.is_symlink()])
    if split == "training":
        bundled = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        families += [sorted(bundled.glob(name)) for name in ("DejaVu*.ttf", "STIXGeneral*.ttf")]
    return [[path for path in paths if not _EXCLUDED_FONTS.search(path.name)] for paths in families]


def list_scenes(data_directory, split, classes=None):
    """Return the grey scenes of `split`, with the classes interleaved."""
    root = data_directory / "scenes13"
    classes = classes or sorted(path.name for path in root.iterdir())
    paths = [sorted((root / name).iterdir())[_SCENE_RANGES[split]] for name in classes]
    return [path for row in zip(*paths, strict=False) for path in row]


def list_objects(data_directory, split):
    """Return the Caltech-101 photographs of `split`, with the categories interleaved."""
    categories = sorted((data_directory / "caltech101").iterdir())
    paths = [
        sorted(category.iterdir())
        for index, category in enumerate(categories)
        if index % 5 in _CATEGORY_REMAINDERS[split]
        and not _EXCLUDED_CATEGORIES.match(category.name)
    ]
    return [path for row in zip(*paths, strict=False) for path in row]


def list_portraits(data_directory, split):
    return sorted((data_directory / "caltech101" / "Faces").iterdir())[_PORTRAIT_RANGES[split]]


def read_photograph(path, side=320):
    """Return float pixels, scaled down to a longer side of `side`."""
    pixels = as_float(decode_image(path))
    return rescale_image(pixels, min(side / max(pixels.shape), 1))


@cache
def list_words():
    """Return the English words, of 2 to 10 letters, of Python's language reference."""
    return sorted(set(re.findall(r"\b[a-z]{2,10}\b", " ".join(topics.values()))))
