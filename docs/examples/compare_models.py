"""Compare two of our models with your own scikit-learn pipeline, on the same splits."""

from pathlib import Path

import numpy as np
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import glancelab as gl
from glancelab.studies.built_in_images import write_demo_images


def grey_histograms(paths):
    return [np.histogram(gl.read_image(path, grey=True), 16, (0, 1))[0] for path in paths]


write_demo_images(Path("tiles"))  # Or use your own folder of class folders.
models = {
    "textons": "textons",
    "naive Bayes": gl.make_model("words", classifier="naive-bayes", words=100, patches=500),
    "grey levels": make_pipeline(FunctionTransformer(grey_histograms), KNeighborsClassifier(1)),
}
print(gl.evaluate("tiles", models, train=8, report="comparison.html"))
