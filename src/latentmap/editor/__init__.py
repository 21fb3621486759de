"""The local server behind `latentmap design`, and its page."""
