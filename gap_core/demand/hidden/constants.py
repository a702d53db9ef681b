"""The numbers that shape hidden tastes, each with its reason.

A reason says what a number is for. It does not claim that this exact value was measured to be the best.
"""

# --- The ensemble

# Each member leaves another fifth of the designs' appeal unseen, so every design has one that did not learn its luck.
MEMBERS = 5
# Clusters of ideals start among the designs, or in the emptiest places. Few enough that one design's luck cannot
# earn a cluster, and enough that a small kind of product has its own.
SERVED_CLUSTERS, VACANT_CLUSTERS = 24, 8
# The ideals in each cluster, in mirrored pairs, and their first spread over that of the cluster's designs.
CLUSTER_DRAWS, FIRST_SCATTER = 4, 0.7
# The empty places are picked among so many. Each is judged by its distance to a few designs, not to one stray.
VACANT_CANDIDATES, VACANT_NEIGHBOURS = 2000, 3
# A fit takes time in proportion to the designs. A random part of a market shows the same tastes as the whole.
MOST_DESIGNS = 500
# Each brand is a term in every step's regressions, so only this many of the commonest get one.
MOST_BRANDS = 128
# A short fit of one member finds which attributes matter, so that the clusters can be placed by those.
SCOUTING_STEPS, STEPS, RATE = 50, 130, 0.11
# A cluster moves along this many main directions of the designs, so that related attributes move together.
DIRECTIONS = 10
# Hidden tastes see principal components where there are more than so many columns for each allowed attribute.
COLUMNS_PER_ATTRIBUTE = 5

# --- The prior on substitution
#
# Surveys of US car buyers give an attribute's correlation between first and second choice: 0.71 for vans, 0.84 for
# trucks, 0.64 for SUVs, 0.71 for size, 0.60 for power and 0.48 for luxury. See Grieco, Murry and Yurukoglu, "The
# Evolution of Market Power in the US Automobile Industry".

# For the attributes that matter most, it is the mean of the three highest. Kinds have at least the mean of van, truck
# and SUV, and what comes with a brand has at most that of luxury.
MAIN_CORRELATION, KIND_CORRELATION, BRANDED_CORRELATION = 0.75, 0.73, 0.48
# The members aim at correlations that are spread by this much, as the published ones are. Each holds to its own
# within the second, because the weaker kinds of evidence overstate what they know.
CORRELATION_SPREAD, CORRELATION_TOLERANCE = 0.08, 0.03
# A history's successive periods are real evidence, so there the prior gives way, as it must in a market unlike cars.
# That takes so many purchases, after discounting for how far sales stray.
HISTORY_TOLERANCE, TELLING_PURCHASES = 0.15, 5000
# A category is a kind of product if it explains this much of the other attributes.
KIND_EXPLAINS = 0.2
# One that comes this near to cutting a single number into ranges is only a label for that number.
LABEL_EXPLAINS = 0.93
# A kind's first weight over another attribute's. Buyers' attributes show little of the taste for kinds.
KIND_WEIGHT = 4.0
# Added to each attribute's correlation under observed tastes, so that all count alike where those say nothing.
LEAST_OBSERVED_CORRELATION = 0.005

# --- Other priors, as standard deviations

# In logs: of an attribute's weight, a cluster's size, and a vacant cluster's size.
WEIGHT_SPREAD, SIZE_SPREAD, VACANT_SIZE_SPREAD = 1.0, 0.7, 1.0
# A served cluster's presumed size is its designs' share, mixed with this much of an even one, so that none is nil.
EVEN_SIZES = 0.3
# The buyers of all vacant clusters over those of the others, before any evidence. Each then has about as many as a
# served cluster, so an empty place is presumed to be neither better nor worse liked than a served one.
VACANT_SHARE = 0.3
# A cluster's move, in the designs' own spreads. It has Student's tails, as most stay and a few go far.
MOVE_SPREAD, MOVE_DEGREES = 0.5, 3.0
# In logs: of the scatter within clusters, and of the reach of a nest.
SCATTER_SPREAD, REACH_SPREAD = 0.5, 0.5
# In logs: of how much more utility a change of price is than the log odds that it was seen to move.
STEEPENING_SPREAD = 0.3
# A nest first reaches over about this part of the designs. Its pull may overshoot, as the mean shift stops short.
NEST_PART, MOST_PULL, PULL_SPREAD = 1 / 12, 1.2, 2.0
# A design's own place counts as this many designs, so that one far from every nest stays where it is.
OWN_PLACE = 0.5
# Of the effects on appeal: the overall level, a brand, a unit of log price, and the attributes' slopes and steps.
LEVEL_EFFECT, BRAND_EFFECT, PRICE_EFFECT, TREND_EFFECT, STEP_EFFECT = 5.0, 0.6, 2.0, 0.3, 0.7
# Appeal may step up or down at these distances from the centre, of which the average design's is 1, over this width.
STEP_RADII, STEP_WIDTH = (0.5, 0.7, 0.85, 1.0, 1.15, 1.35), 0.05
# Of the effects on who buys a design: its cluster, its attributes, and its brand.
CLUSTER_PROFILE, TREND_PROFILE, BRAND_PROFILE = 0.5, 0.3, 0.1
# Where the fit starts: the luck of a design, the noise in who buys it, and the utility lost over the market's spread.
FIRST_LUCK, FIRST_PROFILE_NOISE, FIRST_FUSSINESS = 0.55, 0.08, 7.0

# --- Evidence

# Observed tastes are summed up on so many buyers, along so many directions. A direction that moves utility by less
# than the last is noise.
EVIDENCE_BUYERS, PROFILE_DIRECTIONS, LEAST_PROFILE_UTILITY = 8000, 6, 0.02
# However much observed tastes explain, at least this part of all tastes is taken to be hidden.
LEAST_HIDDEN_PART = 0.15
# More second choices count as this many. Beyond it, the model's own misfit matters more than chance does.
MOST_SECOND_CHOICES = 50_000
# With fewer, the prior still weighs as much as they do, so substitution is not said to be measured.
MEASURING_SECOND_CHOICES = 300
# A buyer's chance of a type is at least e to this, which keeps products of chances out of slow subnormal numbers.
LEAST_LOG_CHANCE = -30.0

# --- Forecasts

# Pairs of a buyer and a type that stand for a market, and the buyers that they are drawn from. Types are drawn in
# exact proportion, so a new design's share is then within a few percent.
TYPED_BUYERS, MOST_DRAWN_FROM = 32_768, 16_384
# The members share their data and their form, so they differ by less than they err.
MEMBER_OPTIMISM = 1.5
# Distances here are roots of lost utility. A design is remote by how much further it lies from its nearest neighbour
# than this part of the existing designs do, and fully so from the second figure on.
NOT_REMOTE, FULLY_REMOTE = 0.65, 0.5
# The spread of appeal that each unit of remoteness adds. Second choices show who waits in an empty place, and first
# choices only hint at it.
MEASURED_REMOTE_SPREAD, PRESUMED_REMOTE_SPREAD = 0.15, 0.8
# What first choices add to a remote design's appeal has not been borne out by any sale. It has this relative spread.
HINT_SPREAD = 0.7
