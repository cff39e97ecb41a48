"""Statistical methods that turn data into intervals."""
