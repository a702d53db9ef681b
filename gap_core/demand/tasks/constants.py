"""The numbers that shape demand from tasks, each with its reason.

Those of the columns, the priors and the habits were chosen on the earlier tasks of five public data sets.
"""

# --- Columns

# A number with no more values than this has a knot at each, and each person their own shape. Any other has so many
# knots, and one shape for all.
FEW_LEVELS, KNOTS = 8, 5
# Such a number's part-worths are told at these quantiles, so that an odd value does not make it seem important.
TOLD_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
# A column has about this spread, as a yes or no has. One that bends a number has less, so that it is held straighter.
COLUMN_SPREAD, BEND_SPREAD = 0.5, 0.25
# The work for each person is cubic in the tastes that differ between people. The rarest levels beyond these do not.
MOST_VARYING = 48
# A panel with more products than this gives them no constants of their own, and goes by their attributes.
MOST_PRODUCTS = 200
# Columns are centred and scaled on so many offers.
STATISTICS_OFFERS = 100_000
# Between two knots, the price curve keeps this part of its average slope, so that dearer is never better.
LEAST_STEEPNESS = 0.15
# Of the distance between knots. Without round corners, a best price would always lie on a knot.
CORNER = 0.1

# --- Habits

# What a person picked lately counts again. These are the parts of that memory that one more task leaves.
SHORT_MEMORY, LONG_MEMORY = 0.2, 0.85
# In a forecast, this part of the short memory has given way to the long.
FADED = 0.4

# --- Priors, in utility

# The spread of a mean part-worth. It only keeps a level that nobody picks finite.
MEAN_SPREAD = 6.0
# The same for a bend that all share, and for the weight of a habit.
SHARED_SPREAD, PRICE_BEND_SPREAD = 0.7, 0.3
# The covariance of tastes is drawn, as if by so many more people, to one with no correlations. In logs, its variances
# lie the last part of the way from a usual one to the fitted ones. The usual one is the second, or the fitted ones'
# mean if that is less, so that people who are much alike can be found so.
PRIOR_PEOPLE, PRIOR_VARIANCE, OWN_VARIANCE = 20, 1.5, 0.6
# The usual variance falls by this power of how far the answers bear it out, but not below the second.
FOLLOWING, LEAST_VARIANCE = 3, 0.01
# In tastes' standard deviations: what a buyer's attribute is first expected to move. Each attribute then finds its own
# size, drawn to the others' as if by so many more tastes.
EFFECT_SPREAD, POOLED_TASTES = 0.15, 0.5
# Wider buyers are reduced to this many principal components.
MOST_INPUTS = 128

# --- Fitting

# The fewest draws of each person's tastes in a round. They must span the tastes twice over.
LEAST_DRAWS = 32
# The part of a Newton step that is taken. A whole one rings. No step is longer than the second, in part-worths.
STEP, LONGEST_STEP = 0.8, 2.0
# People first adjust to a population that is already known, for so many rounds.
SETTLING_ROUNDS = 3
# In nats for each task. A fit stops when a round moves its likelihood less, or after so many rounds.
SETTLED_WITHIN, MOST_ROUNDS = 2e-4, 60
# A trial fit finds the price curve and is tested on unseen tasks. It needs no more people or rounds than these.
TRIAL_PEOPLE, TRIAL_ROUNDS = 1500, 20
# A block of people has about this many probabilities, which fit the cache.
BLOCK_CELLS = 1 << 19
# The shortest history in a block is this part of the longest, or padding would be most of the work.
LEAST_FILLED = 0.6

# --- Forecasts

# So many draws settle a probability to about 1%, and so many simulated buyers a share.
PREDICTION_DRAWS, SIMULATED_BUYERS = 1024, 16_384
# The doubt about the mean tastes is computed. That about how they vary is not, and simulations put the whole at so
# many times the first, with this much more in log odds.
WIDENING, LEAST_SPREAD = 1.25, 0.03
# In columns. A design nearer than this to one on sale, price aside, is a copy of it.
COPY_DISTANCE = 0.1

# --- With purchases

# No sale can check what people say of a new trait. Its part-worth is taken to be off by about this part of itself.
STATED_DOUBT = 0.2
# Shares are matched to within this in logs, in at most so many rounds.
MATCHED_WITHIN, MATCHING_ROUNDS = 1e-3, 500
# A newcomer's constant is found in so many Newton steps. Its log share is taken to rise at least this fast in it.
CONSTANT_ROUNDS, LEAST_RESPONSE = 4, 0.15
# How purchasers' attributes shift their tastes is learned from so many purchases, in batches, before so many draws.
SHIFT_ROWS, SHIFT_BATCH, SHIFT_DRAWS, SHIFT_STEPS, SHIFT_RATE = 50_000, 1024, 256, 150, 0.02
