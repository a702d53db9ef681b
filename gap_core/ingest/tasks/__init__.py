"""Choice tasks: the tables of a conjoint survey or a shopping panel."""
