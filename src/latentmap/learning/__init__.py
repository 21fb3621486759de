"""The flow, its prior, training, storage and editing: the only place with torch."""
