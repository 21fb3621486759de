"""The rows of a fit, the training loop, checkpoints, devices and processes."""
