"""Fitting, the model, and what can be done with it: the only place with torch.

A row passes through an encoder (encoders/) to numbers, and through a measurement (measurement/) to latents,
which follow a prior that obeys the study (priors/). A learner (learners/) fits the last two.
"""
