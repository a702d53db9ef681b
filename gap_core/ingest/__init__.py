"""Raw tables to a typed market: types, roles, leaks, and the draft that `init` writes."""
