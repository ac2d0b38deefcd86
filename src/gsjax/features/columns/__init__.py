"""One small transformer for each kind of column. They need Arrow, which loads slowly."""
