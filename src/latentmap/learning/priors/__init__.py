"""The study's structure, and the families of conditionals that fill it."""
