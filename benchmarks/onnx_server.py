"""What a team would write for itself: a stored network in ONNX Runtime, behind FastAPI, with pandas."""

import argparse
import io
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import orjson
import pandas as pd
import uvicorn
from fastapi import FastAPI, Request, Response

from tagwatch.store import Store

parser = argparse.ArgumentParser()
parser.add_argument("store", type=Path)
parser.add_argument("--port", type=int)
arguments = parser.parse_args()
model = Store(arguments.store).load("pump-0")
tags, learnt = model.spec.tags, model.detector.tensors


def load_network() -> onnxruntime.InferenceSession:
    parameters = [learnt[name] for name in sorted(learnt) if name.startswith("parameter/")]
    nodes, constants, last = [], [], "rows"
    for layer, matrix in enumerate(parameters):
        weights, bias = matrix[:, 1:].copy(), matrix[:, :1].copy()
        constants += [
            onnx.numpy_helper.from_array(weights, f"w{layer}"),
            onnx.numpy_helper.from_array(bias.T, f"b{layer}"),
        ]
        nodes.append(onnx.helper.make_node("Gemm", [last, f"w{layer}", f"b{layer}"], [f"z{layer}"], transB=1))
        nodes.append(onnx.helper.make_node("Tanh", [f"z{layer}"], [last := f"a{layer}"]))
    ends = [
        [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [None, len(tags)])]
        for name in ("rows", nodes[-2].output[0])
    ]
    graph = onnx.helper.make_graph(nodes[:-1], "hourglass", *ends, constants)
    network = onnx.helper.make_model(graph, ir_version=9, opset_imports=[onnx.helper.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.disable_telemetry_events()
    return onnxruntime.InferenceSession(network.SerializeToString(), options)


session, app = load_network(), FastAPI()


def score(rows: pd.DataFrame) -> dict[str, pd.DataFrame | pd.Series]:
    scaled = ((rows - learnt["centre"]) / learnt["spread"]).to_numpy(np.float32)
    predicted = session.run(None, {"rows": scaled})[0] * learnt["spread"] + learnt["centre"]
    expected = pd.DataFrame(predicted, rows.index, tags)
    unscaled = (rows - expected).abs()
    error = unscaled / model.tensors["outputs/range"]
    total = (error**2).mean(axis=1)
    return {
        "model-input": rows,
        "model-output": expected,
        "tag-anomaly-scaled": error,
        "tag-anomaly-unscaled": unscaled,
        "total-anomaly-scaled": total,
        "total-anomaly-unscaled": (unscaled**2).mean(axis=1),
        "anomaly-confidence": unscaled / model.tensors["outputs/thresholds"],
        "total-anomaly-confidence": total / model.tensors["outputs/aggregate_threshold"][0],
    }


@app.get("/readyz")
async def ready() -> None:
    return None


@app.post("/v1/machines/pump-0/anomaly")
async def anomaly(request: Request, format: str = "json") -> Response:
    body = await request.body()
    if format == "parquet":
        outputs = score(pd.read_parquet(io.BytesIO(body))[tags])
        flat = [
            part.add_prefix(f"{name}/") if part.ndim == 2 else part.rename(name)
            for name, part in outputs.items()
        ]
        return Response(pd.concat(flat, axis=1).to_parquet())
    sent = orjson.loads(body)
    outputs = score(pd.DataFrame(sent["tags"], pd.to_datetime(sent["time"], format="ISO8601"))[tags])
    nested = {
        name: part.to_dict("list") if part.ndim == 2 else part.tolist() for name, part in outputs.items()
    }
    return Response(orjson.dumps({"time": sent["time"], **nested}), media_type="application/json")


uvicorn.run(app, host="127.0.0.1", port=arguments.port, access_log=False)
