"""From a user's table or images to numbers, and back."""
