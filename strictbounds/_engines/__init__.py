"""Optimisers: preparation, the path and conic engines, and the verification they share."""
