"""Dagster assets and the command line: thin wiring over `gap_core`."""
