"""The learners, and the choice among them."""
