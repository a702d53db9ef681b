"""The numbers that shape the backtest and the verdict, each with its reason."""

# --- Samples. Each is large enough that its sampling error is small beside the spread between splits.

TEST_ROWS = 200_000
BUYERS_PER_ENTRANT = 5000
SCORING_BUYERS = 8192
TEST_PERIODS = 12  # of a history, in which buyers' choices are tested
MATCHED_BUYERS = 2000  # of a period and region, over whom a predictor is brought to the forecast shares
RANDOM_DRAWS = 100  # sets of random concepts, for the baseline of nearness
CORRUPTED_COPIES, CORRUPTED_CELLS = 100, 1_000_000  # of each held-out design, and in all

# --- Feasibility

# The chance that an attribute of a corrupted design is another design's. Swapping all would make the test trivial.
SWAP_CHANCE = 0.3

# --- Representative concepts

# As many as the paper holds out designs.
REPRESENTATIVES = 30
# Candidates come from clusterings both coarser and finer than that, so that the covering can mix them.
CLUSTER_COUNTS = (15, 30, 45, 60, 120)

# --- The verdict

# In nats. A smaller gain in log-loss is half a percent of probability, which is too little to act on.
LEAST_GAIN = 0.005
# Shares are not to be relied on where they are off by more than this factor, or ranked hardly better than chance.
UNRELIABLE_FACTOR, UNRELIABLE_CORRELATION = 3, 0.2
# From this factor on, a share is only a rough guide, even where it beats guessing the median.
ROUGH_FACTOR = 2
# An 80% interval that holds this often is within what a few dozen designs can tell from 80%.
GOOD_COVERAGE = 0.7
# A history judges each design in many regions, but its luck is much the same in all. With fewer designs than this, a
# rank correlation has a standard error above a third, so neither a win nor a loss means much.
LEAST_DESIGNS = 10
# Errors in later periods' shares that are within this part of each other are a draw: one period's noise is as large.
EVEN_ERRORS = 0.05
# That lift foretells sales is a claim, so it needs more than the 80% that describes a forecast.
LIFT_CONFIDENCE = 0.95

# --- The audit of the gaps

# Added to each column's variance. It keeps an exact relation from making rounding look infinitely far off.
AUDIT_RIDGE = 1e-3
# A gap fails if it is odder than this share of real designs. With ten gaps, a lower bar would often cry wolf.
AUDIT_QUANTILE = 0.99
# Of the usual distance between neighbouring designs. Nearer than half of that, a gap is more a variant than a rival.
LEAST_SEPARATION = 0.5
# That usual distance is a median, so it is taken over at most this many designs.
AUDIT_NEIGHBOURS = 500

# In log odds. A part-worth whose 80% interval reaches further than this is too unsure to read alone.
UNSURE_PART_WORTH = 1.0
