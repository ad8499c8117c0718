"""What every layer uses: errors, progress, the method registry and shared numerics."""
