"""Which latents can be disentangled from which, and why. docs/method.md has the mathematics."""
