"""Anomalies, states and drift in logs."""
