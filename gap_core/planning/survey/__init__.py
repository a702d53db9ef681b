"""Writes the choice tasks that would test a study's gaps."""
