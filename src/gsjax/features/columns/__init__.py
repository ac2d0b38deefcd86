"""One small transformer for each kind of column. They need pandas and Arrow, which load slowly."""
