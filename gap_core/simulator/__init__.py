"""Simulated markets whose truth is known: for the demo, the recovery tests and the benchmarks."""
