"""`deep` against a plain transformers loop, both on every core."""

import numpy as np
import torch
from PIL import Image
from transformers import AutoModel, AutoModelForImageClassification
from transformers.models.auto.image_processing_auto import AutoImageProcessor

import glancelab as gl
from benchmarks.harness import locate_image_set, measure_best_times, print_comparison


def make_transformers_job(name, model_class, files):
    processor = AutoImageProcessor.from_pretrained(name, backend="pil")
    network = model_class.from_pretrained(name).eval()

    def run_batches():
        outputs = []
        with torch.inference_mode():
            for i in range(0, len(files), 16):
                images = [Image.open(file).convert("RGB") for file in files[i : i + 16]]
                output = network(**processor(images=images, return_tensors="pt"))
                outputs.append(output.logits if "logits" in output else output.pooler_output)
        return torch.cat(outputs).numpy()

    return run_batches


def main():
    images = gl.read_image_set(locate_image_set("caltech101", "caltech101"))
    first_indices = np.unique(images.labels, return_index=True)[1]
    train = images.select_rows(first_indices)
    test = images.select_rows(np.add.outer(first_indices, [1, 2]).ravel())
    files = [record.name for record in test.images]
    classifier = gl.make_model("deep").fit(train.images, train.labels)
    pretrained = gl.make_model("deep", network="microsoft/resnet-50", layer="logits")
    for model, model_class, scores in (
        (classifier, AutoModel, classifier.classifier_.compute_scores),
        (pretrained.fit_features(files[:1]), AutoModelForImageClassification, np.asarray),
    ):
        jobs = (
            (lambda model=model: model.transform(files)),
            make_transformers_job(model.network, model_class, files),
        )
        (our_seconds, peer_seconds), outputs = measure_best_times(*jobs, rounds=1)
        agreement = np.mean(np.equal(*(scores(output).argmax(axis=1) for output in outputs)))
        note = f"the same label on {agreement:.1%} of {len(files)}"
        print_comparison(
            model.network, our_seconds / len(files), "transformers", peer_seconds / len(files), note
        )
