"""Dynamic observers: any model, with exposure, masking, periphery, attention and response times.

    image ─► stages ─► readouts ─► displays ─► diffusion ─► response, time, confidence

`stages` and `readouts` turn images into evidence, `displays` limits it by the viewing conditions,
and `process` decides. `estimation` fits the `parameters` of the last two steps to people's trials.
"""
