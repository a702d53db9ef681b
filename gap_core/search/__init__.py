"""The search for concepts, and their grouping into gaps. Needs only torch and NumPy."""
