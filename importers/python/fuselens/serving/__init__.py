"""`host.py serve`: the runner, with the PyTorch peers that it times and checks beside Fuselens."""
