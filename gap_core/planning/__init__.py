"""What a planner asks of a fitted study: what if, who buys, and why."""
