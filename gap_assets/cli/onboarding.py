"""The commands that get a market ready: `init` and `example`."""
