"""From latents to numbers, and back: invertible, noisy or counted."""
