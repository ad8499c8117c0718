"""Tracking videos, alone or in batches, and measuring a study."""
