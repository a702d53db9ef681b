"""The numbers that shape a split, each with its reason."""

# A fifth of the buyers gives a test log-loss with a standard error near 0.01 nats in a survey of 10,000.
TEST_FRACTION = 0.2
# Validation only has to rank a few recipes, so it takes less, and the final fit gets these buyers back.
VALIDATION_FRACTION = 0.15
# A fit needs so many rows to train on, and as many to validate on.
LEAST_ROWS = 2
# Of the designs in a random split. The paper holds out 30 of 297.
HELD_OUT_FRACTION = 0.1

# --- Restating a history in today's terms

# Designs have progressed if the line-up's average of some number has moved by this many of its standard deviations
# within a period, and by this many standard errors. Less may be a few launches and exits.
PROGRESS_SPREADS, PROGRESS_ERRORS = 0.5, 5.0
# A number with no more values than this is a count, such as doors, and is never restated.
COUNTED_VALUES = 12
# Regions' price levels and designs' prices are told apart by alternating between them so many times.
LEVEL_ROUNDS = 5
# A design's usual price is the average over this last part of its life, so that one promotion does not set it.
USUAL_PRICE_PART = 0.25
# Totals with fractions are in thousands, in tonnes or the like. They are counted in their last decimal, or in the one
# that makes the median total at least this. Chance then moves a share by far less than a market's own straying does.
AMPLE_COUNT = 1000.0

# --- Tasks

# Without a table of today's designs, a concept joins each of so many tasks, which settles its share to a few percent.
# A survey's tasks may hold so many offers in all, since each becomes a design that every scenario lists.
RIVAL_TASKS, RIVAL_OFFERS = 200, 400
# A random split holds out so many of each person's last tasks, but no more than this part of them.
HELD_OUT_TASKS, MOST_HELD_OUT = 2, 1 / 3
