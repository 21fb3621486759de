"""The model folder, and one frozen reader for each of its formats. docs/formats.md describes it."""
