"""Replays a machine's history as it would have been trained, retrained and scored, and reports the result."""
