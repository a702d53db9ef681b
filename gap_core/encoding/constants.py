"""The numbers that shape how attributes become numbers, each with its reason."""

# --- Buyers

# One byte then spans five standard deviations each way, in steps of 0.04.
STEPS_PER_UNIT = 25
# In standard deviations. A column that reaches further would lose its tail in one byte, so it is squashed.
HEAVY_TAIL = 6
# A mean and a spread are known to well within one step from this many rows.
STATISTICS_ROWS = 100_000
# A category with more levels, or one that would make the input wider than this, costs less as an embedding.
ONE_HOT_LEVELS, ONE_HOT_WIDTH = 128, 8192
# These bound an embedding's memory, and what it can memorize. The rarest levels share one slot.
EMBEDDING_WIDTH, EMBEDDED_LEVELS = 8, 20_000
# The fewest buyers with a level of their own. A rarer level would point at the few who have it, and is pooled.
ONE_HOT_LEVEL_BUYERS, EMBEDDED_LEVEL_BUYERS = 5, 10

# --- Designs

# A column with no more distinct values than this, such as cylinders, takes only those values in a concept.
FEW_VALUES = 12
# Logs make most engineering relations linear, so they are taken unless they add more skew than this.
LOG_SKEW_ALLOWANCE = 0.5
# In standard deviations. It keeps an absurd value from overflowing.
FURTHEST = 50.0
# Among more attributes, small quirks outweigh real differences, so distance is taken along principal components.
MANY_ATTRIBUTES = 40
# Times the median singular value. That is about where the singular values of pure noise end.
NOISE_EDGE = 2.0
# In a survey, a number with no more values than this has levels, and a concept takes one of them.
MOST_SHOWN_LEVELS = 30
