"""A YOLO data set's class names and splits, from `data.yaml` or `classes.txt`."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

lazy import yaml

from glancelab.data.annotations.records import expect_layout
from glancelab.data.directories import find_images
from glancelab.data.text_files import read_text
from glancelab.errors import GlancelabError, format_list

YAML_SUFFIXES = (".yaml", ".yml")
_NAME_FILES = ("classes.txt", "obj.names", "classes.names", "_darknet.labels")
_SPLIT_KEYS = ("train", "val", "valid", "validation", "test")
_MAX_CONFIG_BYTES = 2**20


@dataclass(frozen=True)
class YoloConfig:
    """A `data.yaml`. `splits` holds each split's directories or image lists, as written."""

    path: Path
    root: str
    splits: dict[str, list[str]]
    class_names: dict[int, str]
    has_keypoints: bool


def normalize_path(path: Path) -> Path:
    """Return an absolute path with its links unresolved: labels are found from a link's path."""
    return Path(os.path.normpath(path.absolute()))


def read_config(path: Path) -> YoloConfig:
    """Parse a `data.yaml`. Its `download` script is never run."""
    try:
        # BaseLoader builds only strings, lists and dicts, so a class named `no` stays text.
        document = yaml.load(read_text(path, _MAX_CONFIG_BYTES), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise GlancelabError(f"{path}: not valid YAML ({' '.join(str(error).split())}).") from error
    with expect_layout(str(path), "a YOLO data.yaml, with names and train"):
        names = document.get("names") or {}
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        splits = {}
        for key in _SPLIT_KEYS:
            entries = document.get(key) or []
            if entries and entries not in ("null", "~", "None"):
                entries = [entries] if isinstance(entries, str) else entries
                splits[key] = [entry.strip() for entry in entries]
        if not splits and not names:
            raise KeyError("names")
        return YoloConfig(
            normalize_path(path),
            document.get("path", "").strip(),
            splits,
            {int(index): name.strip() for index, name in pairs},
            "kpt_shape" in document,
        )


def find_config(directory: Path) -> YoloConfig | None:
    """Return the configuration in `directory` or, from `images/train`, up to two levels above."""
    for parent in (directory, *directory.parents[:2]):
        paths = [path for suffix in YAML_SUFFIXES for path in sorted(parent.glob(f"*{suffix}"))]
        paths = [path for path in paths if _is_config(path)]
        paths = [path for path in paths if path.stem == "data"] or paths
        if len(paths) > 1:
            names = format_list([path.name for path in paths])
            raise GlancelabError(f"{parent} has several YOLO configurations. Give one of: {names}.")
        if paths:
            return read_config(paths[0])
    return None


def _is_config(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_file() or path.stat().st_size > _MAX_CONFIG_BYTES:
        return False
    keys = {line.partition(":")[0].strip() for line in read_text(path).splitlines()}
    return "names" in keys or {"nc", "train"} <= keys


def find_class_names(label_directory: Path) -> dict[int, str]:
    """Return the names in the nearest `classes.txt` or Darknet names file, by class index."""
    for directory in (label_directory, *label_directory.parents[:2]):
        for name in _NAME_FILES:
            if (directory / name).is_file():
                lines = read_text(directory / name, _MAX_CONFIG_BYTES).strip().splitlines()
                return {index: line.strip() for index, line in enumerate(lines)}
    return {}


def list_split_images(config: YoloConfig, split: str) -> list[Path] | None:
    """Return a split's images, or None if one of its directories or lists does not exist."""
    directory = config.path.parent
    declared_root = config.root.replace("\\", "/")
    roots = [directory / declared_root, directory, Path(declared_root or directory)]
    images = []
    for entry in config.splits[split]:
        path = _resolve_entry(entry, roots)
        if path is None:
            return None
        if path.is_dir():
            images += find_images(path, [])
            continue
        for number, line in enumerate(read_text(path).splitlines(), 1):
            if not line.strip():
                continue
            image = _resolve_entry(line.strip(), [path.parent, *roots])
            if image is None:
                raise GlancelabError(
                    f"{path}, line {number}: cannot find the image {line.strip()}. Correct the "
                    "path or remove the line."
                )
            images.append(image)
    return images


def _resolve_entry(entry: str, roots: list[Path]) -> Path | None:
    """Return the first existing path, dropping leading directories if the data set was moved."""
    parts = PurePosixPath(entry.replace("\\", "/")).parts
    for start in range(max(1, len(parts))):
        # Without its parent, `images` could be a directory of all splits.
        if start and parts[start:] == ("images",) and parts[:start] != ("..",):
            break
        for root in roots:
            if (path := normalize_path(root.joinpath(*parts[start:]))).exists():
                return path
    return None
