"""Anomalies and states in logs."""
