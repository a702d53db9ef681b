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
# Among people who answered tasks, it must also be so many of the market's standard errors.
CHANCE_ERRORS = 3.0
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
# A change in the general price level from which a real market's size would visibly move.
NOTICEABLE_PRICE_LEVEL = 0.02

# --- Prices

# A price may move as far as this part of the designs on sale lie from the price that their attributes imply. Less
# than the floor is an everyday discount, and beyond the cap a design would meet other rivals and other buyers.
BAND_COVERAGE, LEAST_BAND, MOST_BAND = 0.95, 0.15, 0.35
# A price that gives up less than this part of the design's profit is nearly as good as the best.
NEARLY_AS_GOOD = 0.01
# A margin within this part of minus one over the slope is about the best one, by that slope.
AGREEING_MARGIN = 0.15
# However wide the slope's doubt, a draw of it keeps this part of the estimate, so that no higher price wins buyers.
LEAST_SLOPE = 0.1
# The search for prices stops once none moves by this part of itself, or after so many rounds.
PRICE_TOLERANCE, PRICE_ROUNDS = 1e-5, 200
# Enough points to draw a smooth curve.
CURVE_POINTS = 21
# A large brand is priced on a sample, of so many pairs of a buyer and a design. Intervals use fewer, with fewer draws.
PRICING_CELLS, PRICING_INTERVAL_CELLS, LEAST_BUYERS, PRICING_DRAWS = 1_000_000, 16_000, 256, 200
# Retiring takes one pass, so it can afford more.
RETIRING_CELLS = 8_000_000
# With a smaller share, a design is not really sold to these buyers, as in a region that lacks it.
LEAST_SOLD = 1e-9

# --- Elasticities and willingness to pay

# A table of elasticities has about this many rows at most. Beyond that, each design keeps its closest rivals.
MOST_PAIRS = 100_000
# Among so many pairs of designs, this many buyers stand for them all.
SAMPLED_FROM_PAIRS, PAIR_BUYERS = 1_000_000, 8192
# Willingness to pay is an average over so many designs, drawn by their sales, each before so many buyers.
WORTH_DESIGNS, WORTH_BUYERS = 32, 4096
# A category is told of by its best-selling levels, as the rest have too few designs to judge by.
WORTH_LEVELS = 12
# Where a smaller part of the designs stay buildable, the attribute does not vary alone, so no data shows its worth.
MOSTLY_BUILDABLE = 0.5
# Newton's method needs few steps, since a log share is nearly straight in the log price.
WORTH_STEPS = 4

# --- Taste segments

# Another segment must explain this much more of how people differ, and leave none with less than this part of them.
SEGMENT_GAIN, LEAST_SEGMENT_SHARE, MOST_SEGMENTS = 0.05, 0.08, 5
# Segments are the best of so many runs of k-means, on so many people, and each is told of by so many levels.
SEGMENT_STARTS, SEGMENTED_PEOPLE, SEGMENT_TRAITS = 8, 3000, 3

# --- Surveys

# A respondent can weigh about this many attributes.
MOST_SURVEYED = 12
# Beside each gap's closest rivals stand so many designs drawn by sales, so that every kind of buyer finds their own.
RIVALS_OF_A_GAP, SURVEY_RIVALS = 3, 60
# Each of those has so many versions, in which each attribute tries another design's value with this chance.
SURVEY_VERSIONS, SURVEY_CHANGE = 40, 0.5
# Of a design's own price. Any wider, and respondents would take it for another class of product.
SURVEY_PRICES = (0.8, 0.9, 1.0, 1.1, 1.2)
# So many different questionnaires are dealt out in turn. Each alternative in them is the best of so many, as judged
# by so many buyers.
QUESTIONNAIRES, SURVEY_SWAPS, SURVEY_BUYERS = 100, 16, 128
# One task in so many ranges over the market. The others draw on this closest part of the candidates, or on so many.
WIDE_TASK_EVERY, CLOSE_RIVALS, LEAST_CLOSE = 3, 0.08, 40
# This part of those is built about a gap.
GAP_LEADS = 0.7
