"""The train step, its mapping over devices, the loop and checkpoints."""
