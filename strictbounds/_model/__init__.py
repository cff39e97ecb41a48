"""The problem and its results: model, noise, constraints, errors."""
