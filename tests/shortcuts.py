"""Cheaper fits, for tests that are not about how well the search for a model does."""

from dataclasses import replace


def start_once(patch):
    """The linear learner keeps its informed start, and tries no random one."""
    patch.setattr("latentmap.learning.learners.linear.learner._MOST_STARTS", 1)


def shorten_flows(patch):
    """A flow goes through all its phases, with fewer rows and steps in each."""
    from latentmap.learning.learners.flow import alignment, fitter, search

    patch.setattr(fitter, "_SAMPLE_ROWS", (300, 600))
    patch.setattr(alignment, "_MOST_ROTATIONS", 4)
    patch.setattr(alignment, "_rounds", lambda size: 1)
    for name in ("_EXPLORING", "_REFINING", "_POLISHING"):
        patch.setattr(search, name, replace(getattr(search, name), batch=512, curvature_rows=512, segment_steps=5))
