"""The statistics that every command shares, on numpy and scipy alone."""
