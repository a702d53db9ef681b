"""A whole fitted model: the choice of method, demand and feasibility together, and the market that they face."""
