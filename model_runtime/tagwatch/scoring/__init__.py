"""From a fitted detector and prepared rows to every output. NumPy only."""
