"""The settings of the dual task."""

from typing import Literal

from glancelab.experiments.settings import (
    Degrees,
    Milliseconds,
    NonNegativeCount,
    PositiveCount,
    Settings,
    setting,
)
from glancelab.validation.settings import Several

Variant = Literal[
    "photograph",
    "alternating",
    "transfer",
    "grey",
    "two-images",
    "short-central",
    "letter",
    "letter-rotations",
    "disc",
    "four-discs",
]


class DualTaskDesign(Settings):
    """The `[design]` table of `dual-task`."""

    variant: Variant = setting(
        "photograph",
        "The peripheral task. With photographs: photograph; alternating (targets and "
        "other_targets in alternate blocks); transfer (trained on other_targets); grey; "
        "two-images; short-central (adds central blocks with an SOA 66 ms shorter). Without: "
        "letter; letter-rotations; disc; four-discs.",
    )
    images: str | None = setting(None, "A directory of class directories.", "photos")
    targets: Several[str] = setting(
        (), "The classes for which the button is released. By default, the first.", ["cat"]
    )
    other_targets: Several[str] = setting(
        (), "The second targets of alternating and transfer. By default, the next class.", ["car"]
    )
    training_images: str | None = setting(
        None, "A separate image set for training. By default, a fifth of each class.", "faces"
    )
    trials_a_block: PositiveCount = setting(8, "Trials per block.")
    training_blocks: NonNegativeCount = setting(
        2,
        "The maximum number of training blocks per single task. After a block above 85% correct, "
        "that task's SOA is shortened.",
    )
    test_blocks: PositiveCount = setting(2, "Test blocks per task: central, peripheral and dual.")
    blocks_a_day: PositiveCount | None = setting(
        None, "Blocks per daily session. By default, there is one session.", 10
    )
    central_soa_ms: Milliseconds = setting(
        300.0, "The initial stimulus onset asynchrony (SOA) from the central letters to their mask."
    )
    peripheral_soa_ms: Milliseconds = setting(
        160.0,
        "The initial SOA of the peripheral stimulus. It is limited so that the peripheral mask "
        "never follows the central mask.",
    )
    exposure_ms: Milliseconds = setting(
        27.0, "The duration of a photograph. Letters and discs stay until their mask."
    )
    mask_ms: Milliseconds = setting(250.0, "The duration of each mask.")
    release_ms: Milliseconds = setting(
        1000.0, "The time allowed for releasing the button, from the peripheral onset."
    )
    eccentricity_degrees: Degrees = setting(
        6.0, "The distance from fixation to the centre of the peripheral stimulus."
    )
