"""The studio of a tracking run."""
