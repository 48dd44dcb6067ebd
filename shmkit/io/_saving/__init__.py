"""Saved models that load without running code."""
