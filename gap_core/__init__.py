"""The method behind designgap, usable from a notebook."""
