"""The numbers that shape what is learned from a history, each with its reason.

A reason says what a number is for. It does not claim that this exact value was measured to be the best.
"""

# --- The response to prices and conditions

RESPONSE_STEPS, RESPONSE_RATE = 120, 0.2
# The latest sets with so many offers settle every slope, and a fit takes time in proportion.
RESPONSE_OFFERS = 150_000
# Totals stray from any model by far more than chance, so a set counts as at most so many purchases for each offer.
# Regions share their news, and so count only as their square root.
PURCHASES_PER_OFFER = 4.0
# Prior spreads: of a slope that all designs share, of one design's and one region's price slope about it, of one
# design's response to a standard deviation of a condition, and of the product of two terms.
SHARED_SPREAD, DESIGN_SLOPE_SPREAD, REGION_SLOPE_SPREAD, CONDITION_SPREAD, PAIR_SPREAD = (
    5.0,
    0.8,
    0.6,
    0.15,
    1.0,
)
# The price and the first few conditions may strengthen each other, as a cut that is advertised does.
PAIRED_TERMS = 5

# --- Drift

# In periods. The one that would have forecast the past best is kept.
HALF_LIVES = (0.4, 1.0, 2.0, 4.0, 8.0, 16.0, 32.0, 64.0, 1e6)
# So is the part of a drift that lasts: all of it where designs age, and less where sales return to their old level.
LASTING_PARTS = (1.0, 0.5)
# Those forecasts reach over this part of the periods, since a planner looks further than the next one.
HORIZON_PART = 1 / 6
# The limits of the purchases that a prior is worth, from sales that stray widely to sales that show only chance.
PRIOR_PURCHASES = (0.5, 1000.0)
CONSTANT_ROUNDS = 10

# --- The price effect

# Staiger and Stock's rule: below this first-stage F, instruments are weak.
STRONG_INSTRUMENTS = 10.0
# The spread of the part of a rise in demand, in money, that a firm passes into its price. It biases a slope that has
# no instrument, and the more so the less that prices move for other reasons.
PASSED_ON = 0.2
# The effect counts as measured where the data has at least this part of the weight, and the prior the rest.
MEASURED_PART = 0.5
# Errors are clustered in a way only if it gives at least so many clusters.
LEAST_CLUSTERS = 8
# Fixed effects are swept out until nothing changes by more than this, or for at most so many rounds.
SWEEP_TOLERANCE, MOST_SWEEPS = 1e-7, 200
# One design's own slope stays within this factor of the average.
SLOPE_FACTOR = 2.0

# --- Substitution

# So many successive periods are compared, in at most so many sets, with at most so many cells.
COMPARED_PERIODS, MOST_COMPARED_SETS, COMPARED_CELLS = 5, 400, 25_000
# Each stretch of periods is compared in so many regions, before any is compared in more.
COMPARED_REGIONS = 5

# --- Buying nothing

# Of how much a better line-up grows the market, over what a plain logit would have. A market's total is far less
# elastic than one design's sales, and surveys of cars put the ratio near a fifth.
GROWTH_MEAN, GROWTH_SPREAD = 0.4, 0.3
# Booms and slumps that go with prices bias the estimate, however many periods there are.
GROWTH_BIAS = 0.07
# However little the data shows, some buyers do leave when every price rises.
LEAST_GROWTH = 0.1
# However few buy, some of a design's lost buyers go to its rivals.
MOST_OUTSIDE = 0.95
# Where the price index has moved by more than this in logs, its changes are mostly inflation, which puts off nobody.
INFLATED = 0.25

# --- Launches

# A neighbour counts by exp(-this * squared distance), where the designs have a variance of one in all.
NEAR, WIDE = 2.0, 0.7
# In periods. A brand's record near a place includes designs that have lately gone.
RECORD_HALF_LIFE = 2.0
# In average shares, and in designs. They keep a logarithm or a mean finite where a brand or a place has no sales.
LEAST_BRAND_SALES, LEAST_NEAR_SALES, BRAND_DESIGNS, NEAR_DESIGNS = 0.025, 0.08, 0.5, 0.1
# A launch counts half once this part of the periods has passed. A design that was there from the start shows less of
# how launches do, and so counts as this much of one.
LAUNCH_HALF_LIFE, INCUMBENT_WEIGHT = 0.5, 0.3
# One design's errors in several regions have at least this correlation.
SHARED_ERROR = 0.3
# Flops stray further than a normal error would, so the regression has Student's errors, fitted in so many rounds.
LAUNCH_DEGREES, LAUNCH_ROUNDS = 4.0, 6
# The precisions of the prior on a standardized coefficient that are tried, on so many folds of the designs.
LAUNCH_PRECISIONS, LAUNCH_FOLDS = (15.0, 50.0, 150.0, 500.0, 5000.0), 10
# Only the latest launches are learned from, as each is compared with every design.
MOST_LAUNCHES = 4000
# The spread that attributes alone give weighs as much as so many designs' launches.
SPREAD_DESIGNS = 10
# Left-out errors overstate the next launch's, since past launches had less history behind them.
LAUNCH_HINDSIGHT = 0.92
