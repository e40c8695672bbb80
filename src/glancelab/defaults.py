"""The default of each option that a command and its Python function share."""

from typing import Final

SEED: Final = 0
REPEAT_COUNT: Final = 3
LABEL_COUNT: Final = 1
MATCH_COUNT: Final = 10
PARSING_SIDE: Final = 320
BOOTSTRAP_DRAW_COUNT: Final = 2000
POWER: Final = 0.8
FIGURE_FORMAT: Final = "svg"
PARTS_METHOD: Final = "learned"
FIXATION_STRATEGY: Final = "global"
FIXATION_COUNT: Final = 8
SHAPE_METRIC: Final = "riemannian"
HOST: Final = "127.0.0.1"
PORT: Final = 8000
DEMO_DIRECTORY: Final = "glancelab-demo"
FIT_OBJECTIVE: Final = "likelihood"
