"""The PyMC step method, its moves and their adaptation."""
