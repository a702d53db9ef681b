"""The numbers that shape the search, each with its reason.

A reason says what a number is for. It does not claim that this exact value was measured to be the best.
"""

# --- Sampling

# The concepts drawn by default. Wide designs get fewer, as the ascent does the fine work there at less cost.
LEAST_SAMPLES, MOST_SAMPLES = 1000, 4000
# A round of sampling has no more cells than this, which bounds its memory. The second is the limit for all rounds.
SAMPLE_CELLS, MOST_SAMPLE_CELLS = 4_000_000, 200_000_000
# Extra rounds stop once this many concepts have passed, which is several for each of ten gaps.
ENOUGH_ACCEPTED = 60
# Concepts are screened on this many buyers. Only those that pass are ranked on them all.
SCREENING_BUYERS = 20_000
# The concepts that are kept for the backtest and the map, which could show no more.
KEPT_CONCEPTS = 3000
# Among more reals than this, orderings that hold by chance outnumber the true ones.
ORDERED_UP_TO = 100
# An ordering is taken as a rule only if pairing the designs at random would break it this many times.
ORDERING_EVIDENCE = 10

# --- The ascent

# All starts climb in one batch, on a sample of buyers, so that a search takes about a second.
STARTS, STEPS, ASCENT_BUYERS, RATE = 96, 100, 2048, 0.25
# Over this last part of the steps the rate falls to zero, so that a climber comes to rest on its peak.
SLOWING = 2 / 3
# A unit of shift moves a real by one of the decoder's standard deviations, and a logit by this much.
LOGIT_REACH = 2.0
# Of the steps. After these the discrete attributes are settled, so that the others can adjust to them.
ROAMING = 0.7
# The standard deviations of appeal that are held against a concept. Without them, the search would seek out
# the places where the model knows least.
PESSIMISM = 0.5
# It stays this much further from existing designs than it must, so that rounding does not bring it too near.
NOVELTY_MARGIN = 0.15
# In units of log share. Straying from the decoder and from the prior cost little, since a gap is by definition
# unusual. Nearing an existing design costs much, since such a concept is thrown away.
STRAY_COST, RARITY_COST, COPYING_COST = 0.02, 0.003, 10.0
# Half of the climbers pay this for leaving their start, so that lesser peaks are found too.
TETHER = 0.3
# Of an average design's profit. Above this the ascent climbs the logarithm of profit, and below it profit itself.
SLIGHT_PROFIT = 0.05
# A real with no more round values than this is settled with the discrete attributes, as rounding moves it far.
COARSE_VALUES = 20
# Of the distance between gaps. Peaks nearer to each other than this are the same peak.
SAME_PEAK = 0.5
# In a history, a place that no design has ever filled ranks as if it were worth so many times as much, since its
# forecast is drawn towards the ordinary for want of evidence. No reported share changes.
UNTRIED_BONUS = 1.5
# A peak whose brand has left the market tries those of so many of its nearest designs. Each try is one more repair.
BRANDS_TRIED = 6
# Distinct concepts are counted up to this many. A claim's margin grows only with the root of the count's logarithm.
MOST_COUNTED = 1000

# --- Markets with tasks

# So many distinct concepts each take their best single change, up to so many times, judged on so many buyers.
CLIMBERS, EXCHANGES, EXCHANGE_BUYERS = 24, 12, 2048
# In standard deviations: the changes tried in a number that has no levels, and in such a price beside another change.
REAL_STEPS, PRICE_STEP = (-0.6, -0.2, 0.2, 0.6), 0.2
# A concept is priced no further than this below what the market charges for its attributes.
DEEPEST_DISCOUNT = 0.1
# With a survey and purchases, so many standard deviations of the model's own error are held against a concept.
SURVEYED_PESSIMISM = 2.0
