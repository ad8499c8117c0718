"""The Classify page: familiar content in new styles."""
