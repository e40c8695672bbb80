"""The table of a fitted model's predictions."""

import numpy as np
import pandas as pd

from glancelab.data.image_records import ImageRecord
from glancelab.evaluation.duplicates import find_duplicates
from glancelab.models.base import ImageModel


def tabulate_predictions(model: ImageModel, records: list[ImageRecord], top: int) -> pd.DataFrame:
    """Return one row per image, with the columns that `glancelab.recognize` documents."""
    labels = model.classes_.tolist()
    rankings = []
    for scores in model.class_scores(records):
        best_classes = np.argsort(-scores, kind="stable")[:top]
        rankings.append(
            [{"label": labels[index], "score": float(scores[index])} for index in best_classes]
        )
    table = pd.DataFrame([ranking[0] for ranking in rankings]).assign(top=rankings)
    table.insert(0, "image", [record.name for record in records])
    table["in_training"] = find_duplicates(records, model.training_signatures_)
    return table
