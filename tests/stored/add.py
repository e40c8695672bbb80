"""Add a stored file for each variant that lacks one. Existing files are never rewritten.

Run from the repository's root: PYTHONPATH=tests python tests/stored/add.py
"""

import json
from pathlib import Path

from samples import SMALL, make_dots, make_examples, make_gratings, save_image

import glancelab as gl
from glancelab.models.registry import MODELS

STORED_DIRECTORY = Path(__file__).parent
TINY_SETTINGS = {
    "fisher": {"components": 4, "dimensions": 8},
    "words": {"words": 10},
    "themes": {"words": 10},
    "deep": {"network": "microsoft/resnet-50", "layer": "embedder"},
}
VARIANTS = {name: (name, {}) for name in MODELS} | {
    "words-tree-chi2": ("words", {"lookup": "tree", "classifier": "chi2-svm", "levels": 0}),
    "words-hog-boosting": ("words", {"descriptor": "hog", "classifier": "boosting"}),
    "words-pixels-network": ("words", {"descriptor": "pixels", "classifier": "network"}),
    "words-plsa": ("words", {"classifier": "plsa", "topics": 3}),
    "fragments-orientations": ("fragments", {"descriptor": "orientations"}),
    "hmax-final": ("hmax", {"preset": "final", "select": 20}),
    "constellation-thesis": ("constellation", {"preset": "thesis"}),
    "deep-format-2": ("deep", {}),
    "spectrum-format-2": ("spectrum", {}),
    "spectrum-sky": ("spectrum", {"cue": "sky"}),
}

scores_path = STORED_DIRECTORY / "scores.json"
scores = json.loads(scores_path.read_text()) if scores_path.exists() else {}
probes = [STORED_DIRECTORY / f"probe-{index}.png" for index in range(6)]
for path, image in zip(probes, make_gratings(1, seed=9)[0] + make_dots(1, seed=9)[0], strict=True):
    if not path.exists():
        save_image(path, image)
for stem, (name, settings) in VARIANTS.items():
    if f"{stem}.glance" not in scores:
        model = gl.make_model(name, **SMALL.get(name, {}) | TINY_SETTINGS.get(name, {}) | settings)
        model.fit(*make_examples(name, 3))
        model.save(STORED_DIRECTORY / f"{stem}.glance")
        scores[f"{stem}.glance"] = model.class_scores(probes).tolist()
scores_path.write_text(
    "{\n"
    + ",\n".join(f' "{name}": {json.dumps(values)}' for name, values in scores.items())
    + "\n}\n"
)
