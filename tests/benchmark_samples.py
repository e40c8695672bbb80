"""A small synthetic data set, and an observer with given answers."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from samples import make_gratings, save_image

from glancelab.benchmark.responses import make_choice_responses
from glancelab.data.trial_table import TrainingRegime


def write_experiment(directory, image_count=12, people_count=5):
    """Write two classes of images. Return trials whose errors and times follow image difficulty."""
    rng = np.random.default_rng(0)
    images, labels = make_gratings(image_count)
    classes = sorted(set(labels))[:2]
    rows = []
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        if label not in classes:
            continue
        name = f"image{index:03}.png"
        save_image(directory / name, image)
        difficulty = rng.uniform(0, 0.7)
        for person in range(people_count):
            is_correct = rng.random() > difficulty
            rows.append(
                {
                    "observer": f"p{person}",
                    "stimulus": name,
                    "truth": label,
                    "response": label if is_correct else classes[1 - classes.index(label)],
                    "rt": 0.4 + difficulty + 0.1 * person + rng.uniform(0, 0.2),
                }
            )
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class MarginObserver:
    """Answers two classes with the given margin of the correct one, for each layer by name."""

    margins: dict

    def answer_task(self, task):
        is_truth = task.truth[:, None] == np.arange(len(task.classes))
        return [
            make_choice_responses(layer, TrainingRegime.ZERO_SHOT, is_truth * values[:, None], task)
            for layer, values in self.margins.items()
        ]


def get_row(result, **values):
    """Return the one row of `result.table` that has these `values`."""
    (row,) = [row for row in result.results if values.items() <= row.items()]
    return row
