"""Public markets to download."""
