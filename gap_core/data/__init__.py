"""The one data model: designs, offers in choice sets, buyers and choices, and the splits of them."""
