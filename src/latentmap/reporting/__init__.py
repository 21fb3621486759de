"""Results for people: terminal text, LaTeX, pictures, notebooks and the report page."""
