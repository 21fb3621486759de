"""From a screen, one table with a column of conditions, to a drafted study."""
