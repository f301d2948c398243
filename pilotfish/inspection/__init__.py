"""From a segmenter's masks to events, coverage and places, with no model."""
