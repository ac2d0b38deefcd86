"""The train step, its mapping over devices, the loop, and what a run stores."""
