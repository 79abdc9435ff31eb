"""The estimators of maps, each in a file of its own, and the parts that they share."""
