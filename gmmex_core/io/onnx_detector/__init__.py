"""A whole detector as one ONNX graph. docs/onnx.md says how to use it, and `file.py` puts it together.

The engine's stages are compiled kernels, which a graph cannot hold. Each module here restates some of them on whole
arrays, with the engine's own constants. Functions of the engine that are plain NumPy are called as they are.
"""
