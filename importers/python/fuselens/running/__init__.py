"""`fuselens run`: a script runs with real PyTorch, and its fusions are executed by the engine."""
