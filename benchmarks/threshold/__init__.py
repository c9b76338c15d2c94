"""The networks, baselines and protocol of confidence_threshold.py."""
