"""Each source becomes one ``Dataset``; a split hides labels; batches are drawn from what is left."""
