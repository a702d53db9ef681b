"""Which designs could be built: the paper's density test, and the default's relations between attributes."""
