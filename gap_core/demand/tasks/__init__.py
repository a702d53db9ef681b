"""Demand from choice tasks: each person has part-worths, drawn from a population that is fitted with them."""
