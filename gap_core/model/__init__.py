"""The choice and feasibility models, and their training. Needs only torch and NumPy."""
