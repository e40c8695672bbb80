"""The image files of a parse."""

from pathlib import Path

import cv2
import numpy as np

from glancelab.data.images import write_image


def write_parse_images(
    directory: Path, labels: np.ndarray, synthesis: np.ndarray, residual: np.ndarray
) -> None:
    """Write synthesis.png, residual.png (mid-grey is zero) and the 16-bit labels.png."""
    write_image(directory / "synthesis.png", synthesis)
    write_image(directory / "residual.png", 0.5 + residual)
    _, encoded = cv2.imencode(".png", labels.astype(np.uint16))
    (directory / "labels.png").write_bytes(encoded.tobytes())
