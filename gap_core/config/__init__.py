"""What users write: the market file, its settings, and scenario files."""
