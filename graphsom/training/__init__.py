"""The estimators, with their initializations, neighbourhoods and schedules."""
