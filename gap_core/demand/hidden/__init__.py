"""Hidden tastes: what buyers want beyond what their attributes predict, and so who substitutes for what."""
