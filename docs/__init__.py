"""The manual, which ships as `bilinear_studio.manual` for the Help menu to show."""
