"""Why an interval is as wide as it is, and what would shorten it."""
