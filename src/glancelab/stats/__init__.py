"""Statistics on plain arrays: accuracy, intervals, significance tests and ROC curves."""
