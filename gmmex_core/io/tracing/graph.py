"""The nodes and the constants of the ONNX graph that is being written."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count

import numpy as np
import onnx

_current: ContextVar["GraphWriter"] = ContextVar("graph")


class GraphWriter:
    """Collects one graph with its subgraphs. Every constant is stored once, in the outermost graph."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []  # of the innermost graph that is open
        self._constants: dict[bytes, onnx.TensorProto] = {}
        self._numbers = count()

    @staticmethod
    def current() -> "GraphWriter":
        return _current.get()

    @staticmethod
    @contextmanager
    def open() -> Iterator["GraphWriter"]:
        """Start a graph, to which this thread's symbols then add their nodes."""
        token = _current.set(GraphWriter())
        try:
            yield _current.get()
        finally:
            _current.reset(token)

    @contextmanager
    def subgraph(self) -> Iterator[None]:
        """Keep new nodes apart from the outer graph's, for the body of a loop or a branch."""
        outer, self.nodes = self.nodes, []
        try:
            yield
        finally:
            self.nodes = outer

    def new_name(self) -> str:
        return f"v{next(self._numbers)}"

    def constant(self, array: np.ndarray) -> str:
        """Store an array, unless an equal one is stored, and return its name."""
        key = hashlib.sha256(f"{array.dtype}{array.shape}".encode() + array.tobytes()).digest()
        if key not in self._constants:
            self._constants[key] = onnx.numpy_helper.from_array(array, self.new_name())
        return self._constants[key].name

    def add(self, operator: str, inputs: Sequence[str], outputs: int = 1, **attributes: object) -> list[str]:
        """Add a node, and return the names of its outputs. onnxruntime 1.20 needs the node to have a name too."""
        names = [self.new_name() for _ in range(outputs)]
        self.nodes.append(onnx.helper.make_node(operator, inputs, names, names[0], **attributes))
        return names

    def inline(self, graph: onnx.GraphProto, inputs: Mapping[str, str]) -> str:
        """Add a copy of a graph that has no subgraphs, given a name for each input. Returns its first output's name."""
        names = {"": "", **inputs}
        names |= {tensor.name: self.constant(onnx.numpy_helper.to_array(tensor)) for tensor in graph.initializer}
        for node in graph.node:
            names |= {name: self.new_name() for name in node.output}
            own_inputs, own_outputs = ([names[name] for name in old] for old in (node.input, node.output))
            self.nodes.append(
                onnx.helper.make_node(node.op_type, own_inputs, own_outputs, own_outputs[0], domain=node.domain)
            )
            self.nodes[-1].attribute.extend(node.attribute)
        return names[graph.output[0].name]

    def graph(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.GraphProto:
        """Return the innermost open graph, without the nodes that no output needs."""
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(_names_read([node]))
                nodes.append(node)
        return onnx.helper.make_graph(nodes[::-1], self.new_name(), inputs, outputs)

    def model(self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]) -> onnx.ModelProto:
        """Return the whole graph with its constants."""
        graph = self.graph(inputs, outputs)
        read = set(_names_read(graph.node))
        graph.initializer.extend(tensor for tensor in self._constants.values() if tensor.name in read)
        operator_sets = [onnx.helper.make_opsetid("", 18), onnx.helper.make_opsetid("com.microsoft", 1)]
        return onnx.helper.make_model(graph, ir_version=8, opset_imports=operator_sets, producer_name="gmmex")


def _names_read(nodes: Iterable[onnx.NodeProto]) -> Iterator[str]:
    """Yield the inputs of these nodes, and of those in their subgraphs."""
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from _names_read(attribute.g.node)
