"""Fragments can predict an action instead of a name: whether a curb needs a step up."""

import glancelab as gl

curbs = gl.stimulus_kind("curbs")
train, test = curbs.image_set(30, seed=0), curbs.image_set(50, seed=1)
model = gl.make_model("fragments", candidates=400).fit(train.images, train.labels)
print(f"The right action for {model.score(test.images, test.labels):.0%} of new curbs.")
print(f"The best fragment tells {model.classifier_.bits.max():.2f} bits.")
