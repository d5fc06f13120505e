"""Fits the weights of the cost model to timings."""
