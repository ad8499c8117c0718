"""The documents of the Classify, Extrapolate and Translate pages."""
