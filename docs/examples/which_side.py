"""A paradigm of your own: report the side of the brighter square.

In this directory:
    glancelab new which_side:WhichSide -o side.toml
    glancelab serve side.toml
"""

import numpy as np

import glancelab as gl
from glancelab.experiments import Drawing, Layer, Paradigm, Question, Settings, Trial, setting


class Design(Settings):
    steps: tuple[float, ...] = setting((0.02, 0.05, 0.1), "How much brighter one square is.")
    repeats: int = 5


def squares(step, side):
    pixels = np.full((32, 96), 0.5)
    pixels[:, :32] = 0.7 + step * (side == "left")
    pixels[:, 64:] = 0.7 + step * (side == "right")
    return pixels


class WhichSide(Paradigm):
    Design = Design
    instructions = "Two squares will flash. Choose the side of the brighter one."
    usual_threshold = 0.04

    def trial(self, step, side):
        drawing = Drawing(f"{side} {step}", lambda: squares(step, side))
        layers = (
            Layer("cross", "+", 0.6, end=(500,)),
            Layer("target", drawing, 9, start=(500,), end=(500, 100), height=3),
        )
        question = Question(
            "side", options=("left", "right"), truth=side, opens=(500, 100), strength=step
        )
        return Trial(layers, (question,), values={"level": step})

    def session(self, person):
        trials = [self.trial(s, side) for s in self.design.steps for side in ("left", "right")]
        yield from person.run(person.shuffled(trials * self.design.repeats))


if __name__ == "__main__":
    gl.new_experiment("which_side:WhichSide", "side.toml")
    trials = gl.run("side.toml", "simulated", settings={"people": 8})
    print(gl.analyze(trials)["pooled thresholds"][["threshold", "low", "high"]])
