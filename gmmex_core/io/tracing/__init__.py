"""Writing ONNX graphs as NumPy code.

A `Symbol` stands for an array that is known only when the graph runs. NumPy's operators and functions accept it, and
add nodes to the graph instead of computing. A function of the engine that uses only those therefore serves for both.
Python's own `if`, `for`, `len`, `min` and `max` cannot see a symbol's value: `control_flow.py` has what replaces them.
"""
