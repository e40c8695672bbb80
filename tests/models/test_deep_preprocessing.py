"""Framing as uint8 and normalizing on the device give the processor's own input, bit for bit."""

import pytest
import torch
import transformers
from PIL import Image
from skimage import data
from tiny_networks import save_timm_checkpoint
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from glancelab.models.deep.preprocessing import CheckpointPreprocessor

IMAGE = Image.fromarray(data.astronaut()[:150, 100:300])


def prepare_in_two_steps(preprocessor, framing):
    pixels = preprocessor.frame_image(IMAGE, framing, 96)
    return pixels.dtype, preprocessor.normalize_batch(pixels[None])[0]


@pytest.mark.parametrize("framing", ["own", "whole", "none"])
@pytest.mark.parametrize("family", ["Bit", "ConvNext", "Siglip", "timm"])
def test_two_steps_equal_the_whole_preprocessing(family, framing, tmp_path):
    if family == "timm":
        save_timm_checkpoint(tmp_path, "test_resnet")
        processor = AutoImageProcessor.from_pretrained(tmp_path, backend="pil")
    else:
        processor = getattr(transformers, f"{family}ImageProcessorPil")()
    preprocessor = CheckpointPreprocessor(processor)
    dtype, actual = prepare_in_two_steps(preprocessor, framing)
    assert dtype == torch.uint8
    assert torch.equal(actual, preprocessor(IMAGE, framing, 96))


def test_a_processor_that_depends_on_the_whole_image_stays_in_one_step():
    def subtract_mean(images, do_normalize=True, **options):
        pixels = transformers.ViTImageProcessorPil()(images, do_normalize=do_normalize, **options)
        values = pixels["pixel_values"]
        return {"pixel_values": values - values.mean() if do_normalize else values}

    preprocessor = CheckpointPreprocessor(subtract_mean)
    dtype, actual = prepare_in_two_steps(preprocessor, "own")
    assert dtype == torch.float32
    assert torch.equal(actual, preprocessor(IMAGE, "own", 96))
