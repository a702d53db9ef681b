"""The numbers that shape a split, each with its reason."""

# A fifth of the buyers gives a test log-loss with a standard error near 0.01 nats in a survey of 10,000.
TEST_FRACTION = 0.2
# Validation only has to rank a few recipes, so it takes less, and the final fit gets these buyers back.
VALIDATION_FRACTION = 0.15
# Of the designs in a random split. The paper holds out 30 of 297.
HELD_OUT_FRACTION = 0.1
