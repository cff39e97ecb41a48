"""From a file of soundings to rows of results."""
