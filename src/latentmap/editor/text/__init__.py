"""Changes to a study's text that leave the rest of it as its author wrote it."""
