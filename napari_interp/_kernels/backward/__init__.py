"""The backward pass: each operator's transpose, and the gradients of a grid and of a convolution's weights.

Every sum is taken in an order that follows from the shapes alone, so a gradient is the same on every run.
"""
