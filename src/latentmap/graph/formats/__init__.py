"""One reader a format. Each has `read(text, draft)`; `graph.reading` picks one by content."""
