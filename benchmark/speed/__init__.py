"""vstbench timed beside its peers: `python -m vstbench.speed`."""
