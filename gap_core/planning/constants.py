"""The numbers that shape what a planner is told, each with its reason."""

# --- Claims

# The chance that errors of the model alone carry any of the concepts searched past the low end that a claim uses.
FALSE_CLAIMS = 0.2
# That low end of its lift must be above this. Without a margin, a market whose designs all sell alike would show gaps.
CLEAR_WIN = 1.1
# It must also be above the lift of this part of today's designs, or it is only the next in a line of strong ones.
STRONG_DESIGNS = 0.9
# It must also win this many times what its few nearest designs would as newcomers, or it is only more of the same.
OVER_NEIGHBOURS, NEIGHBOURS = 2.0, 3
# A segment with fewer buyers is refused. Its shares would describe a few people, and not a market.
LEAST_SEGMENT_BUYERS = 20

# --- Who buys

# In standard deviations. A smaller difference from the market is not worth a planner's attention.
LEAST_DIFFERENCE = 0.03
# A level that few have makes a large standardized difference by chance, and could point at those people.
LEAST_LEVEL_SHARE, FEWEST_PEOPLE = 0.01, 10

# --- Why it wins

# What a card has room for: its specification, the attributes whose effect is drawn, and the values for each.
SHOWN_ATTRIBUTES, MAIN_ATTRIBUTES, MOST_TRIAL_VALUES = 30, 8, 5
# In standard deviations. A real is tried at these distances, as larger lone changes can seldom be built.
TRIAL_STEPS = (-0.6, -0.3, 0.3, 0.6)
# Slopes only rank the attributes, and the map only colours its dots, so both can use a sample of buyers.
SLOPE_BUYERS, MAP_BUYERS = 4096, 8192

# --- Scenarios

# An interval's ends are ratios to the share, which so many draws of appeal and buyers settle to a few percent.
INTERVAL_DRAWS, INTERVAL_BUYERS = 400, 2048
# In nats. A real design that looks odd may be edited to look this much odder, since any edit moves it a little.
SLIGHTLY_ODDER = 0.5
