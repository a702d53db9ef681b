"""The commands that question a fitted study: `predict`, `score`, `simulate` and `search`."""
