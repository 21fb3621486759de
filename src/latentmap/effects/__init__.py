"""What each condition did, and what untried ones would do: from the means of replicates, with numpy and scipy alone."""
