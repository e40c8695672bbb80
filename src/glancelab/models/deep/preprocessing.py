"""A checkpoint's preprocessing, whole or as two steps between which pixels are uint8."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image
lazy import torch

from glancelab.models.deep.networks import Framing

if TYPE_CHECKING:
    from transformers import BaseImageProcessor

_LEVEL_COUNT = 256
# Random pixels, on which a processor's padding or channel order would show.
_PROBE_SHAPE = (48, 64, 3)


class CheckpointPreprocessor:
    """Converts an RGB image to a checkpoint's (channels, height, width) input."""

    def __init__(self, processor: BaseImageProcessor) -> None:
        self._processor = processor
        # timm's processor has no options. Its last two steps convert to a tensor and normalize.
        self._timm_steps = getattr(getattr(processor, "val_transforms", None), "transforms", None)

    def __call__(self, image: Image.Image, framing: Framing, side: int) -> torch.Tensor:
        """Return the float32 input."""
        if not self._timm_steps:
            return self._run_processor(image, framing, side)
        to_tensor, normalize = self._timm_steps[-2:]
        return normalize(to_tensor(self._frame_for_timm(image, framing, side)))

    def frame_image(self, image: Image.Image, framing: Framing, side: int) -> torch.Tensor:
        """Return uint8 pixels for `normalize_batch`, or the input itself if that would differ."""
        if not self._has_level_table:
            return self(image, framing, side)
        return self._frame_pixels(image, framing, side)

    def normalize_batch(self, batch: torch.Tensor) -> torch.Tensor:
        """Return the inputs for stacked results of `frame_image`, on their device."""
        if batch.dtype != torch.uint8:
            return batch
        table = self._level_table.to(batch.device)
        channels = torch.arange(len(table), device=batch.device)[:, None, None]
        return table[channels, batch.int()].contiguous()

    @cached_property
    def _level_table(self) -> torch.Tensor:
        """The (channels, 256) input value of each grey level."""
        ramp = np.arange(_LEVEL_COUNT, dtype=np.uint8).reshape(16, 16)
        return self(Image.fromarray(ramp).convert("RGB"), "none", 0).flatten(1)

    @cached_property
    def _has_level_table(self) -> bool:
        """Whether all that follows resizing and cropping is a function of each channel's level."""
        noise = np.random.default_rng(0).integers(_LEVEL_COUNT, size=_PROBE_SHAPE, dtype=np.uint8)
        probe = Image.fromarray(noise)
        pixels = self._frame_pixels(probe, "own", 0)
        if pixels.dtype != torch.uint8 or self._level_table.shape != (len(pixels), _LEVEL_COUNT):
            return False
        return torch.equal(self.normalize_batch(pixels), self(probe, "own", 0))

    def _frame_pixels(self, image: Image.Image, framing: Framing, side: int) -> torch.Tensor:
        if not self._timm_steps:
            return self._run_processor(image, framing, side, do_rescale=False, do_normalize=False)
        pixels = np.array(self._frame_for_timm(image, framing, side))
        return torch.from_numpy(pixels).permute(2, 0, 1)

    def _frame_for_timm(self, image: Image.Image, framing: Framing, side: int) -> Image.Image:
        assert self._timm_steps is not None
        for step in self._timm_steps[:-2] if framing == "own" else ():
            image = step(image)
        return _resize_whole(image, framing, side)

    def _run_processor(
        self, image: Image.Image, framing: Framing, side: int, **options: bool
    ) -> torch.Tensor:
        if framing != "own":
            options |= {"do_resize": False, "do_center_crop": False}
        image = _resize_whole(image, framing, side)
        return self._processor(images=image, return_tensors="pt", **options)["pixel_values"][0]


def _resize_whole(image: Image.Image, framing: Framing, side: int) -> Image.Image:
    return image.resize((side, side), Image.Resampling.BICUBIC) if framing == "whole" else image
