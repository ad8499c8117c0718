"""Demos, trained models and their licences."""
