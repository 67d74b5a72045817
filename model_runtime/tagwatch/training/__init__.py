"""Fitting, cross-validation, thresholds and promotion. Only the fitters that need torch import it."""
