"""The studio of a segment run."""
