"""The cheapest further datasets that make the goals provable."""
