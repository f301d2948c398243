"""Changing a tracking run: for the command line, the studio and Python alike."""
