"""Each source becomes one ``Dataset``; a split hides labels; batches come from the rest."""
