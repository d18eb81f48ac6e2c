"""Stand-ins for `torch` and the other packages that repro scripts import. They allocate and compute nothing."""
