"""A tile detector as an ONNX graph."""

import logging
from typing import Any

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tiledet.detections import DEFAULT_MIN_SCORE
from tiledet.tiles.detector import ASPECT_TOLERANCE, People, TileDetector
from tiledet.tiles.exposure import Reading
from tiledet.tiles.hog import RectifiedHog, with_hog
from tiledet.tiles.quantised import CEILING, FEATURE_STEP, ByteWeights, Network
from tiledet.tiles.steps import Encode

OUTPUTS = ["boxes", "scores", "positions", "postures", "seats"]
OPSET = 20

# What torch cannot export: an input that may be left out, and a frame of any size. ONNX has no way to raise
# either, so a wrong aspect makes an index too large, in a node whose name the runtime's message then quotes.
_ENTRANCE = """
<ir_version: {ir_version}, opset_import: ["" : {opset}]>
entrance (uint8[height, width, 3] frame, optional(float) min_score)
=> (uint8[{height}, {width}, 3] picture, float threshold, int64[2] frame_size)
<int64[2] size = {{{height}, {width}}}, float[2] sides = {{{height}, {width}}},
 float tolerance = {{{tolerance}}}, int64[1] first = {{0}}, float one = {{1}}, int64[1, 2] nothing = {{0, 0}}>
{{
    is_given = OptionalHasElement(min_score)
    threshold = If(is_given) <
        then_branch = given () => (float value) {{ value = OptionalGetElement(min_score) }},
        else_branch = usual () => (float default) {{ default = Constant <value_float = {min_score}> () }}>
    shape = Shape <end = 2> (frame)
    lengths = Cast <to = 1> (shape)
    zooms = Div(lengths, sides)
    most = ReduceMax <keepdims = 0> (zooms)
    least = ReduceMin <keepdims = 0> (zooms)
    stretch = Div(most, least)
    excess = Sub(stretch, one)
    is_wrong = Greater(excess, tolerance)
    index = Cast <to = 7> (is_wrong)
    ["the frame lacks the aspect of this camera's {width}x{height}"] checked = Gather(nothing, index)
    frame_size = Add(shape, checked)
    batch = Unsqueeze(frame, first)
    resized = Resize <mode = "linear", antialias = 1, axes = [1, 2]> (batch, , , size)
    picture = Squeeze(resized, first)
}}
"""


class _ByteConvolution(ByteWeights):
    """`quantised.ByteConvolution` in ONNX's operators."""

    def forward(self, images: Tensor) -> Tensor:
        if not self.bounded:  # The operator gives bytes only.
            return F.conv2d(images.float(), self.weights * (self.step * self.scales[:, None, None, None]))
        sides = zip(images.shape[2:], self.weights.shape[2:], self.stride, self.padding, strict=True)
        shape = [
            len(images),
            len(self.weights),
            *((n + 2 * pad - k) // step + 1 for n, k, step, pad in sides),
        ]
        zero, bias = torch.zeros((), dtype=torch.uint8), (self.bias / (self.step * self.scales)).round().int()
        given, weights = (images, torch.tensor(self.step), zero), (self.weights, self.scales, zero.char())
        result = torch.onnx.ops.symbolic(
            "QLinearConv",
            [*given, *weights, torch.tensor(FEATURE_STEP), zero, bias],
            {"strides": self.stride, "pads": self.padding * 2},
            dtype=torch.uint8,
            shape=shape,
        )
        return result.clamp(max=round(CEILING / FEATURE_STEP))


class _Whole(nn.Module):
    """`TileDetector.forward`, for a picture that is of the model's size already."""

    def __init__(self, detector: TileDetector) -> None:
        super().__init__()
        self.detector, self.in_bytes = detector, detector.settings["bounded"]
        self.encode = Encode(detector.extractor, self.in_bytes)
        self.network = Network(detector.layer, detector.bank, _ByteConvolution if self.in_bytes else None)

    def forward(self, picture: Tensor, threshold: Tensor, frame_size: Tensor) -> People:
        detector = self.detector
        _, inputs, noise, *reading = self.encode(picture, detector.background, None)
        features, row_scores = self.network(inputs[None])
        boxes, scores, *others = detector.decode(features, row_scores, detector.corners, noise)
        scores = scores * ~detector.faults(Reading(*reading)).any()
        return detector.report((boxes, scores, *others), frame_size.flip(0), threshold)  # type: ignore[arg-type]


def onnx_bytes(detector: TileDetector, seats: str) -> bytes:
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    size, names = {"height": detector.height, "width": detector.width}, ["picture", "threshold", "frame_size"]
    example = (
        torch.zeros(*size.values(), 3, dtype=torch.uint8),
        torch.zeros(()),
        torch.tensor([*size.values()]),
    )
    whole: Any = with_hog(detector, RectifiedHog)
    program = torch.onnx.export(
        _Whole(whole).eval(),
        example,
        input_names=names,
        output_names=OUTPUTS,
        opset_version=OPSET,
        verbose=False,
    )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of whoever exported.
    body = program.model_proto
    text = _ENTRANCE.format(
        **size,
        ir_version=body.ir_version,
        opset=OPSET,
        tolerance=ASPECT_TOLERANCE,
        min_score=DEFAULT_MIN_SCORE,
    )
    entrance = onnx.compose.add_prefix(
        onnx.parser.parse_model(text), "entrance/", rename_inputs=False, rename_outputs=False
    )
    model = onnx.compose.merge_models(entrance, body, list(zip(names, names, strict=True)))
    onnx.helper.set_model_props(model, {"seats": seats})
    return model.SerializeToString()
