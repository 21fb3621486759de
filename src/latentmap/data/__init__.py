"""Reading, checking and writing the rows of a study: tables, arrays and images."""
