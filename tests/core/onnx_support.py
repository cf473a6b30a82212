"""Running graphs in tests."""

import numpy as np
import onnx
import onnxruntime

import gmmex_core as gm
from gmmex_core.io.tracing.graph import GraphWriter
from gmmex_core.io.tracing.symbol import Symbol, node


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


def traced(function, *examples):
    """Return a function that runs `function` as a graph, on arrays of the examples' types. It gives a list."""

    def declared(values):
        return [onnx.helper.make_tensor_value_info(value.name, value.onnx_type, None) for value in values]

    with GraphWriter.open() as writer:
        inputs = [Symbol(f"input{index}", array.dtype, array.ndim) for index, array in enumerate(examples)]
        outputs = [node("Identity", value) for value in function(*inputs)]
        session = session_of(writer.model(declared(inputs), declared(outputs)).SerializeToString())

    def run(*arrays):
        feed = {value.name: np.asarray(array, value.dtype) for value, array in zip(inputs, arrays, strict=True)}
        results = session.run(None, feed)
        assert [result.ndim for result in results] == [output.ndim for output in outputs]
        return results

    return run


def exported(model, folder, **options):
    """Return a function from an image, and perhaps a least score, to the outputs of the model's whole detector."""
    gm.save_onnx_detector(model, path := folder / "é detector.onnx", **options)
    onnx.checker.check_model(path)
    session = session_of(path)

    def run(image, min_score=None):
        limit = {} if min_score is None else {"min_score": np.array(min_score, np.float32)}
        return session.run(None, {"image": image, **limit})

    run.metadata = session.get_modelmeta().custom_metadata_map
    return run
