"""The detectors that tiledet is measured against. Each is a callable: RGB uint8 (H, W, 3) -> Detections.

Their default thresholds are low, so that a precision-recall curve reaches its end.
"""

from pathlib import Path

import cv2
import numpy as np
import torch

from tiledet.detections import Detections


class OpenCvHog:
    """Dalal and Triggs's detector with OpenCV's own weights. `zoom` brings small people up to its 64x128."""

    def __init__(self, zoom: float = 1.0, min_margin: float = -0.5) -> None:
        self.zoom, self.min_margin = zoom, min_margin
        self.hog = cv2.HOGDescriptor()
        self.hog.setSVMDetector(np.asarray(cv2.HOGDescriptor.getDefaultPeopleDetector()))

    def __call__(self, frame: np.ndarray) -> Detections:
        zoomed = cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), None, fx=self.zoom, fy=self.zoom)
        windows, margins = self.hog.detectMultiScale(
            zoomed, hitThreshold=self.min_margin, winStride=(8, 8), padding=(16, 16), scale=1.05
        )
        xywh = np.reshape(windows, (-1, 4)) / self.zoom
        return _detections(xywh, 1 / (1 + np.exp(-np.ravel(margins))), frame)


class YoloxNano:
    """YOLOX-nano's published ONNX file on ONNX Runtime. `threads=0` leaves their number to the runtime."""

    SIDE = 416
    PADDING = (114, 114, 114)
    NMS_IOU = 0.45

    def __init__(self, weights: Path | str, threads: int = 0, min_score: float = 0.01) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        self.session = onnxruntime.InferenceSession(str(weights), options, ["CPUExecutionProvider"])
        self.input_name = self.session.get_inputs()[0].name
        self.min_score = min_score
        # (column, row, stride) of each of the network's outputs.
        self.cells = np.array(
            [(x, y, stride) for stride in (8, 16, 32) for y, x in np.ndindex((self.SIDE // stride,) * 2)],
            np.float32,
        )

    def __call__(self, frame: np.ndarray) -> Detections:
        zoom = self.SIDE / max(frame.shape[:2])
        small = cv2.resize(frame, (int(frame.shape[1] * zoom), int(frame.shape[0] * zoom)))
        below, right = self.SIDE - small.shape[0], self.SIDE - small.shape[1]
        square = cv2.copyMakeBorder(small, 0, below, 0, right, cv2.BORDER_CONSTANT, value=self.PADDING)
        bgr_planes = np.array(cv2.split(square)[::-1], np.float32)
        outputs = self.session.run(None, {self.input_name: bgr_planes[None]})[0][0]

        # Only the person class is scored, and only its confident rows are decoded.
        scores = outputs[:, 4] * outputs[:, 5]
        rows = np.flatnonzero(scores >= self.min_score)
        raw, cells, scores = outputs[rows, :4], self.cells[rows], scores[rows]
        extents = np.exp(raw[:, 2:])
        xywh = np.hstack([raw[:, :2] + cells[:, :2] - extents / 2, extents]) * (cells[:, 2:] / zoom)
        kept = np.asarray(cv2.dnn.NMSBoxes(xywh, scores, 0.0, self.NMS_IOU), int)
        return _detections(xywh[kept], scores[kept], frame)


class Detr:
    """DETR with a ResNet-50, through transformers, at its own input size."""

    def __init__(self, weights: str = "facebook/detr-resnet-50", min_score: float = 0.01) -> None:
        from transformers import AutoImageProcessor, DetrForObjectDetection

        self.processor = AutoImageProcessor.from_pretrained(weights)
        self.model = DetrForObjectDetection.from_pretrained(weights).eval()
        self.person = self.model.config.label2id["person"]
        self.min_score = min_score

    @torch.inference_mode()
    def __call__(self, frame: np.ndarray) -> Detections:
        outputs = self.model(**self.processor(images=frame, return_tensors="pt"))
        scores = outputs.logits[0].softmax(-1)[:, self.person].numpy()
        boxes = outputs.pred_boxes[0].numpy() * np.tile(frame.shape[1::-1], 2)
        xywh = np.hstack([boxes[:, :2] - boxes[:, 2:] / 2, boxes[:, 2:]])
        kept = scores >= self.min_score
        return _detections(xywh[kept], scores[kept], frame)


def _detections(xywh: np.ndarray, scores: np.ndarray, frame: np.ndarray) -> Detections:
    boxes = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]).clip(0, frame.shape[1::-1] * 2)
    return Detections.of(
        torch.from_numpy(boxes.astype(np.float32)), torch.from_numpy(scores.astype(np.float32))
    )
