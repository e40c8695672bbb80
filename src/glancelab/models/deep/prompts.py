"""Classifying with an image-text model, by the similarity of an image to each class's prompts."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy import torch

from glancelab.compute.feature_cache import FeatureCache
from glancelab.data.model_file import storable
from glancelab.errors import GlancelabError
from glancelab.models.deep.checkpoints import LIBRARIES, Checkpoint, use_transformers
from glancelab.models.deep.gaussian import normalise_rows
from glancelab.models.deep.runtime import use_exact_inference, use_one_torch_thread

PROMPT_MAPPING = "prompts"
PLACEHOLDER = "{}"
DEFAULT_TEMPLATES = ("a photo of a {}.",)
_CACHE_VERSION = 1

# A prompt's embedding, and the network's logit scale and logit bias.
type _PromptEntry = tuple[np.ndarray, float, float]


@storable("prompt classifier")
@dataclass(frozen=True, eq=False)
class PromptClassifier:
    """A score is the network's image-text logit: `scale` times the cosine, plus `bias`.

    `embeddings` has shape (classes, features), with rows of unit length.
    """

    embeddings: np.ndarray
    scale: float
    bias: float

    def compute_scores(self, vectors: np.ndarray) -> np.ndarray:
        """Return the (images, classes) scores for (images, features) image embeddings."""
        return self.scale * normalise_rows(vectors.astype(float)) @ self.embeddings.T + self.bias


def make_prompt_classifier(
    checkpoint: Checkpoint, classes: np.ndarray, templates: Sequence[str]
) -> PromptClassifier:
    """Embed each class as the mean direction of its prompts, as in Radford et al. (2021).

    Parameters
    ----------
    checkpoint : Checkpoint
        An image-text model, such as CLIP or SigLIP.
    classes : ndarray of shape (classes,)
        The class names. An underscore is read as a space.
    templates : sequence of str
        Sentences in which `{}` stands for the class name.
    """
    names = [str(label).replace("_", " ") for label in classes]
    prompts = [template.replace(PLACEHOLDER, name) for name in names for template in templates]
    settings = {"checkpoint": checkpoint.fingerprint}
    cache = FeatureCache[_PromptEntry]("prompt", _CACHE_VERSION, settings, LIBRARIES)
    entries = {prompt: entry for prompt in prompts if (entry := cache.load_value(prompt))}
    if uncached := [prompt for prompt in dict.fromkeys(prompts) if prompt not in entries]:
        for prompt, entry in zip(uncached, _embed_prompts(checkpoint, uncached), strict=True):
            cache.store_value(prompt, entry)
            entries[prompt] = entry
    embeddings = normalise_rows(np.array([entries[prompt][0] for prompt in prompts], float))
    class_means = embeddings.reshape(len(names), len(templates), -1).mean(axis=1)
    _, scale, bias = entries[prompts[0]]
    return PromptClassifier(normalise_rows(class_means), scale, bias)


def _embed_prompts(checkpoint: Checkpoint, prompts: list[str]) -> list[_PromptEntry]:
    """Embed each prompt alone, so that rounding does not depend on the other classes."""
    name = checkpoint.name
    options = checkpoint.load_options
    with use_transformers(name) as transformers:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
        module, report = transformers.AutoModel.from_pretrained(
            name, dtype=torch.float32, output_loading_info=True, **options
        )
    # transformers makes an empty tokenizer for a checkpoint without tokenizer files.
    if report["missing_keys"] or len(tokenizer) <= len(tokenizer.all_special_tokens):
        raise GlancelabError(
            f"{name} lacks its tokenizer or text weights, so it cannot embed prompts. Save the "
            "whole model and its tokenizer to the checkpoint."
        )
    max_length = module.config.text_config.max_position_embeddings
    entries = []
    with use_one_torch_thread(), use_exact_inference("cpu"):
        scale = float(module.logit_scale.exp())
        bias = float(getattr(module, "logit_bias", 0))
        for prompt in prompts:
            # SigLIP was trained on text that is padded to the full length, without a mask.
            tokens = tokenizer(prompt, padding="max_length", max_length=max_length)["input_ids"]
            if len(tokens) > max_length:
                raise GlancelabError(
                    f"The prompt {prompt[:60]!r} has {len(tokens)} tokens, and {name} takes at "
                    f"most {max_length}. Shorten the class name or the template."
                )
            output = module.get_text_features(input_ids=torch.tensor([tokens]))
            entries.append((output.pooler_output[0].numpy().copy(), scale, bias))
    return entries
