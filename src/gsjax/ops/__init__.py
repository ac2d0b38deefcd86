"""Pure array functions. They know nothing of configs, models or the trainer."""
