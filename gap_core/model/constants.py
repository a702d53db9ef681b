"""The numbers that shape a fitted model's thresholds and its view of the market, each with its reason."""

# --- Algorithm 1's thresholds

# The paper's C_sub: few enough buyers to screen a concept cheaply, before it is scored on them all.
SUBSET_BUYERS = 512
# `gamma_s` lies this many sampling errors below `gamma_2`, so that screening loses almost no good concept. The
# error is measured on so many subsets.
SCREENING_ERRORS, SCREENING_SUBSETS = 3, 12
# The paper's search has no ascent, so where few concepts pass, it draws up to this many more rounds.
PAPER_EXTRA_ROUNDS = 4

# --- The buyers that a study keeps

# With this many, the sample adds far less error to a share than its appeal does. Wide tables keep fewer, so that
# a result stays small.
SAMPLE_BUYERS, SAMPLE_CELLS = 100_000, 30_000_000

# A period's market has the buyers of that period, and of the nearest others until there are this many.
PERIOD_BUYERS = 10_000
# The ordinary design is a median, which so many designs settle to a few percent.
ORDINARY_DESIGNS = 500

# --- Periods

# The part of a design's offers, at each end of its prices, that is too unusual to support a price.
UNUSUAL_PRICES = 0.02
# A forecast brings typed buyers to given shares in so many rounds, which is within a percent.
MATCHING_ROUNDS = 8

# --- What counts as a different product

# Both are fractions of the usual distance between any two existing designs. Gaps must be further from each other
# than from existing designs, or one peak of demand would fill the whole list.
NEW_FROM, DISTINCT_FROM = 0.15, 0.4
# A place is unserved if no design on sale is within this fraction, and it is as isolated as the quantile below.
# Nearer, a concept only fills in a served segment.
UNSERVED_FROM = 0.25
# A concept need be no more isolated than this quantile of real designs, or a crowded market would allow none.
MOST_ISOLATED = 0.9
# With no more attributes than this, price and brand count towards distance, since little else is left.
FEW_ATTRIBUTES = 3
# Distance is taken along the directions that hold this part of how designs differ in buyers' eyes.
MINDED_VARIANCE = 0.88
# A concept's numbers alone must be this part as new as the whole, or another label would make a best seller a gap.
NEW_IN_NUMBERS = 0.7
# That holds where numbers carry at least this part of what buyers tell designs apart by.
LEAST_IN_NUMBERS = 0.25
# With tasks, another level counts as one. The first is the least step that makes a design new. Gaps are the second
# apart, which takes two other levels, or the list would be the best concept less each feature in turn.
LEAST_STEP, TWO_LEVELS = 0.05, 1.2

# --- Costs

# The ridge's penalty is the best of these, which run from trusting every attribute to trusting none.
PENALTIES = tuple(10 ** (power / 2) for power in range(-4, 11))
# In logs. A few designs may fit well by luck, so their errors are pooled with so many of this size.
PRIOR_ERROR, PRIOR_DESIGNS = 0.15, 1
# Designs that have left the market may be priced in older money, so they count only if fewer than this are on sale.
LEAST_ON_SALE = 4
# One design's margin strays from the usual `margin` by about this part of it, or of the cost if that is less.
MARGIN_SPREAD = 0.25
# However low a concept's price, skimping on unseen quality leaves this part of what its attributes cost.
LEAST_COST = 0.5
# Of its price. A cost of nothing has no logarithm, so a regression takes it as this.
NEXT_TO_NOTHING = 0.01
# Beside a survey, what people say a design is worth counts so many times as much as an attribute in its price and cost.
VALUE_WEIGHT = 2.0
