"""Figures of results. Only this package imports matplotlib."""
