"""Scores, and the gate that compares two releases."""
