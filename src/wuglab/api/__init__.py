"""The Python calls: `run`, `check`, `Lab` and `Results`."""
