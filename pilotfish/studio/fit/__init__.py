"""The studio of a `fit` run: questions, masks, dives, progress and classes."""
