"""Sides in memory. `walk` names their values, and a `from_*` file describes each kind of tensor.

Nothing here imports NumPy or torch unless the user has: without that import, no value can be of their types.
"""
