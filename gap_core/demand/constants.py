"""The numbers that shape predicted demand, each with its reason.

A reason says what a number is for. It does not claim that this exact value was measured to be the best.
"""

# --- Intervals

# An 80% interval is the widest that a few dozen held-out designs can test. It reaches so many standard deviations.
COVERAGE, INTERVAL_Z = 0.8, 1.2816
# Added to each design's purchases, as in Jeffreys' prior, so that one which nobody bought has finite utility.
PSEUDO_PURCHASES = 0.5

# --- Training

# Enough to tell recipes apart, and few enough to be scored after every epoch.
VALIDATION_ROWS = 20_000
# In nats. A smaller gain is within the noise of a validation loss, so the simpler recipe is kept.
WORTHWHILE_GAIN = 0.003
# The priors' strength is tuned by factors of this, at most so many times. Each step costs a whole fit.
STRENGTH_FACTOR, STRENGTH_STEPS = 3.0, 3
# A batch has about this many times the square root of the rows: larger batches run faster, but take fewer steps.
BATCH_PER_ROOT, LEAST_BATCH, MOST_BATCH = 3, 32, 4096
# So many rows get so many epochs. More rows need fewer passes over them, by this power.
REFERENCE_ROWS, REFERENCE_EPOCHS, EPOCH_POWER, LEAST_EPOCHS = 10_000, 15, -0.3, 2
# In nats. A fit has converged if more training would gain less, which is 1% of probability on each choice.
CONVERGED_WITHIN = 0.01
# The trial of more training is kept short, as every study pays for it.
PROBE_STEPS, PROBE_BATCH, PROBE_EPOCHS = 100, 1024, 4

# --- The default's towers

# The length of a taste vector, and the design tower's layers. Both are small, as designs are few.
TASTES, DESIGN_HIDDEN = 16, (32,)
# Each recipe is the buyer tower's layers and its dropout. Where attributes say little about tastes, a shallow
# tower overfits less; where they say much, a deep one fits more. Large data needs no dropout.
SHALLOW_RECIPE, DEEP_RECIPE, LARGE_RECIPE = ((128,), 0.3), ((64, 64), 0.1), ((96, 64), 0.0)
# With more rows than this, the priors matter too little to be worth tuning.
LARGE_ROWS = 150_000
# The precisions of normal priors on the weights. They are divided by the number of choices, so they fade as data
# grows. The residuals' is the tightest, because what a residual explains tells nothing about a new design.
DIRECT_PRECISION, HIDDEN_PRECISION, GATE_PRECISION = 100.0, 25.0, 6.0
DESIGN_PRECISION, DESIGN_GATE_PRECISION, RESIDUAL_PRECISION = 20.0, 2.0, 200.0
# The more inputs buyers have, the fewer are likely to matter. Between these widths the gates' prior tightens
# with this power of the width.
SPARSE_FROM, SPARSE_UNTIL, SPARSITY_POWER = 100, 2000, 1.5
# Learning rates. Gates and constants must travel further than weights do, in as few steps.
RATE, QUICK_RATE = 0.01, 0.03
# Constants are matched to sales on a sample of this many buyers, in so many rounds, which is within about 1%.
CALIBRATION_ROWS, CALIBRATION_ROUNDS = 50_000, 4
# Only the choice sets with the most purchases are compared with each other.
MOST_LINE_UPS = 48
# A launch comes at the end of the periods. There, a random walk has twice its average variance about its mean.
LAUNCH_DRIFT = 2.0

# --- Appeal: the Gaussian process of a design's constant

# The prior variance of the overall level. It is wide, since adding a number to every utility changes nothing.
LEVEL_VARIANCE = 25.0
# The kernel's starting sizes, in the order of `Kernel.log_sizes`. They are also the centres of their priors.
FIRST_KERNEL_SIZES = (0.5, 0.5, 0.3, 0.7, 0.7, 0.15, 0.3, 0.5)
# The priors' spreads in logs. Each attribute has its own relevance, so those are held closer than the few sizes.
RELEVANCE_SPREAD, SIZE_SPREAD, SHAPE_SPREAD = 0.7, 1.5, 0.7
# The prior spread, about one, of the part of an opening that carries over to a new design.
TRUST_SPREAD = 0.4
# Each tuning step takes cubic time, so it sees at most this many designs.
TUNING_DESIGNS, TUNING_STEPS, TUNING_RATE = 400, 60, 0.15
# The warp would stop rising at a bend of 1.
MOST_BEND = 0.8
# Widens every interval. Left-out errors still flatter a little, as the kernel was tuned on every design.
TUNING_OPTIMISM = 1.08
# Where all designs sell alike, their spread of utility is too near zero to measure by.
LEAST_UTILITY_SCALE = 0.05
# A design is weighed by the sales that the others predict for it, but within these factors of its actual sales.
REWEIGHTING_LIMITS = (0.3, 3.0)
# Not knowing an attribute adds doubt by this power of how often it is known. One that is often missing adds
# little, since that doubt is in the fitted noise already.
KNOWN_POWER = 4

# A new level of an attribute makes a new kind of product, if the attribute holds this much of hidden tastes' weight.
DECISIVE_IMPORTANCE = 0.1
# Only so many new traits add doubt, since one new kind of product shows in many related attributes.
NEW_TRAITS = 2

# --- Price

# The prior on how the average buyer's utility falls from one design to a dearer one, per unit of log price. It is
# mild, because dearer designs are also better in ways that the table does not show.
ELASTICITY_MEAN, ELASTICITY_SPREAD = -1.5, 1.0
# The prior on the same when one design's own price changes, and so its unseen quality does not. A firm that prices
# well faces minus one over its margin, so this is a margin of a fifth to a third. Studies of cars find -6 to -9.
OWN_ELASTICITY = -4.0
# Its spread as a part of its size, also where a margin or the user gives its mean.
OWN_ELASTICITY_DOUBT = 0.325
# However much of a market or a type one design or brand holds, this part of its buyers has somewhere else to go.
LEAST_RIVALS = 0.4
# Costs that leave a margin outside these say nothing of how buyers answer to price.
PLAUSIBLE_MARGINS = (0.05, 0.9)
# In log price, for a standard deviation of an attribute under `[better]`. The first is the least that it is worth,
# whatever the market charges for it. The second stands in where there are no prices, and the slope then scales it.
LEAST_WORTH, UNPRICED_WORTH = 0.02, 0.2

# --- Copies

# Of the usual distance between neighbouring designs. Ordinary rivals must stay well outside it.
COPY_REACH = 0.35
# Likeness below this counts as none, so that most designs need no correction.
LEAST_LIKENESS = 0.01
# The scale of buyers' whims within a nest of copies, over that between nests. An exact copy adds up to 2 ** this - 1.
COPY_NESTING = 0.1

# --- The paper's model

# The paper gives no sizes or rates. It is trained at a constant rate, and stops when validation stops gaining.
PAPER_HIDDEN, PAPER_TASTES, PAPER_EPOCHS, PAPER_PATIENCE = (256, 128), 32, 60, 4
PAPER_BUYER_RATE, PAPER_DESIGN_RATE = 1e-3, 2e-3

# --- The baseline of logistic regression

# Its penalty before tuning, which is scikit-learn's `1 / C`.
LOGISTIC_PRECISION = 30.0
# Above this many inputs its rate falls with their square root, because Adam moves every weight alike.
LOGISTIC_FULL_RATE_INPUTS = 30
