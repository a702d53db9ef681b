"""The numbers that shape what counts as buildable, each with its reason.

A reason says what a number is for. It does not claim that this exact value was measured to be the best.
"""

# --- The VAE

# The least standard deviation of a real, in standard deviations of the market. Without a floor, an attribute
# that is reconstructed exactly would have infinite density. Ratings are noisier than measurements.
OBJECTIVE_FLOOR, SUBJECTIVE_FLOOR = 0.05, 0.2
# The draws that estimate `-log p(x)`: the paper's S. Scoring takes time in proportion to them.
IMPORTANCE_SAMPLES = 64
# The default's VAE is small, and under weight decay, because it learns from only a few hundred designs.
VAE_HIDDEN, VAE_MOST_LATENT, VAE_PRECISION = (32,), 12, 2.0
VAE_RATE, VAE_BATCH = 0.01, 256
# It stops once this many checks in a row bring unseen designs no gain, since further steps only memorize.
VAE_MOST_STEPS, VAE_CHECK_EVERY, VAE_PATIENCE = 500, 20, 4
# A short last stretch lets it learn the designs that were kept back for those checks.
VAE_FINAL_STEPS = 60
# One design in so many is kept back: enough to see overfitting, and few enough to leave most to learn from.
HOLD_OUT_ONE_IN = 7

# --- The paper's test

# `gamma_1` lets this share of unseen designs pass. The paper gives no value.
DENSITY_PASS_RATE = 0.95

# --- The regression of each attribute on the others

# The ridge penalties tried, from almost none to one that leaves only the mean.
RIDGE_PENALTIES = (0.03, 0.3, 3.0, 30.0, 300.0, 3000.0, 1e5)
# With more reals than this, their products would outnumber the designs, so only their squares are used.
ALL_PRODUCTS_UP_TO = 20
# Products are scaled down so that ridge prefers a straight relation, and capped so that an outlier cannot rule.
PRODUCT_WEIGHT, PRODUCT_CAP = 0.2, 9.0
# Below this share of missing values, fitting the filled-in ones does little harm and lets attributes share work.
FEW_MISSING = 0.05
# An engineering relation joins few quantities.
MOST_TERMS = 10
# Chosen terms must beat ridge by this ratio of errors, since choosing them on every design flatters them.
CLEARLY_BETTER = 0.92
# Missing values move part of the way to their prediction in each round, or two of them could chase each other.
IMPUTATION_ROUNDS, IMPUTATION_STEP = 6, 0.7

# --- The default's test

# The degrees of freedom of Student's t. Real catalogues hold slips and oddities, which a normal would chase.
TAIL_DEGREES = 4
# The share of unseen designs that pass each of the two tests, so that about 95% pass both.
PASS_RATE = 0.975
# A real's limit is a multiple of this quantile of its residuals. A few hundred designs show a tail only roughly,
# so the quantile has a floor, and the multiple has bounds.
TAIL_QUANTILE, LEAST_TAIL, TAIL_MULTIPLES = 0.95, 2.3, (1.5, 3.0)
# In standard deviations. An exact relation, such as a change of unit, would otherwise reject mere rounding.
LEAST_RESIDUAL_SCALE = 0.01
# How sharply a prediction of a discrete attribute may be turned into a logit, from not at all to near certainty.
LOGIT_SLOPES = (0.0, 1.0, 2.0, 4.0, 6.0, 9.0, 13.0, 20.0)
# Of an attribute's range. Further outside the market than this, its designs say nothing about what can be built.
FAR_OUTSIDE = 0.5
# Two attributes are tied if random mixing gives a new pair of levels this often, and so many times as often as
# real designs do. A looser rule would forbid combinations that merely have not been tried.
TIE_BY_CHANCE, TIE_RATIO = 0.2, 4
# Ties are not sought among more levels, because the cost grows with their square.
MOST_PAIRED_LEVELS = 1000
# A pair of tied levels is an oddity if one design has it, or at most this share of those that mixing would give it.
ODD_PAIR_SHARE = 0.125

# --- Labels, and the ranges that go with levels. Distances are in standard deviations of the real.

# The ranges that a market with none may be given by luck, however many pairs of a level and a real it has.
FALSE_RANGES = 0.1
# Only the reals that a level shifts most are examined, which bounds the cost in a wide table.
REALS_PER_LEVEL = 5
# Of the designs that are not at a label's commonest level: so many may be slips, or lie across a fuzzy border.
LABEL_EXCEPTIONS = 0.2
# A rival is another real that tells the label with at most this multiple of the exceptions. One may be the same
# quantity measured another way.
RIVAL_RATIO, MOST_RIVALS = 2.0, 1
# A handful of extreme designs stand apart without any rule. It takes this many outside the commonest level to
# show a label, and more before it is held against a user's design.
LEAST_LABELLED, LEAST_EXACTLY_LABELLED = 8, 15
# Between two levels' designs nobody knows an exact label, so concepts keep out. Of a wider void they avoid only this
# much, in the middle, since the void may be the gap.
DOUBTFUL_WIDTH = 0.7
# A user's design contradicts an exact label only this far among another level's designs, which forgives rounding.
PLAIN_MARGIN = 0.1
# This share of a level's designs is left out of each end of its loose range, so that an odd one cannot stretch it.
ODD_SHARE = 0.05
# A concept may take a level this far beyond its loose range, since a gap may be an SUV thriftier than any so far.
LOOSE_MARGIN = 1.0

# --- Stacks of options

# An option is a level with at most this share of its attribute's commonest level's designs. An attribute with
# more levels names kinds of design, such as brands or bodies, all of which are rare.
OPTION_RARITY, OPTION_LEVELS = 0.5, 4
# So many options may meet with no precedent, as an untried pair may be the gap.
FREE_OPTIONS = 2
# A concept's stack may be as far from a precedent as those of this share of the designs are from the others'.
STACK_QUANTILE = 0.8

# --- What the default proposes

# The extra spread of latent codes around the existing designs' codes, which lets samples reach between them.
CODE_BANDWIDTH = 0.3
# Repair moves a value only while it is more surprising than an ordinary design's, which is about one unit.
REPAIR_ROUNDS, REPAIR_STEP, TOLERATED_RESIDUAL, TOLERATED_SURPRISE = 5, 0.7, 1.0, 1.0
# Of each relation's limit. A search leans on whatever limit it is given, so it gets a stricter one than users' designs.
SAFE_MARGIN = 0.5
# The ascent keeps this far inside the threshold, so that rounding a concept does not carry it across.
THRESHOLD_MARGIN = 0.15
# In units of log share: what the ascent pays for a unit of surprise in a level, and for a level that clashes.
ODD_LEVEL_COST, CLASH_COST = 0.5, 1.0
# A real that lies a standard deviation outside its level's range counts as so many clashes.
RANGE_WEIGHT = 2.0
# Repair moves a real this far inside its label's range, so that rounding does not carry it out again.
RANGE_INSET = 0.02
# It moves the real no further than from the middle of a doubtful stretch.
LONGEST_PUSH = DOUBTFUL_WIDTH / 2 + RANGE_INSET
# In nats: more than any evidence for a level, and less than the logit by which a constraint fixes one.
DECISIVE = 100.0

# --- Surveys

# Two levels that never met are prohibited if chance would have shown them together so many times.
PROHIBITED_FROM = 5.0
# Three are if chance would leave out any three as likely as they no more often than this. Their count is cubic in the
# levels, so a survey with more levels than this is not searched for them.
FALSE_PROHIBITIONS, MOST_TRIPLE_LEVELS = 0.05, 120
# A number follows the other attributes, as a price may be made to, if they explain this part of it.
FOLLOWS_OTHERS = 0.5
# Concepts are bred from so many of the designs shown.
SHOWN_EXAMPLES = 2000
# Beside purchases, this part of the concepts starts from an existing design, and this part is given a new trait.
FROM_EXISTING, WITH_NEW_TRAITS = 0.3, 0.6
