// The camera's picture, in its pixels.

import { call } from "./api.js";
import { stroked, svg } from "./dom.js";
import { Pane } from "./pane.js";

export class Picture extends Pane {
  constructor(editor) {
    super(editor, "picture");
  }

  /** Pixel centres are at whole numbers. */
  get #whole() {
    return [-0.5, -0.5, ...this.editor.file.size];
  }

  frame() {
    this.look(this.#whole);
  }

  /** The (x, y) that a pixel shows at `height`. */
  async pick(pixel, height) {
    const { camera } = this.editor.draft;
    if (!camera) throw new Error("The picture needs a camera first: calibrate, or draw on the plan.");
    const { at } = await call("pick", { camera, pixel, height });
    if (!at) throw new Error("That is beyond the horizon. Use the plan there.");
    return at;
  }

  /** Where the handles are, then the corners of an open outline. */
  corners() {
    return this.editor.view.handles;
  }

  underlay() {
    const { draft, file, frame, ground, isCalibrating } = this.editor;
    this.showImage(
      frame ? `people/${encodeURIComponent(frame)}` : `background.jpg?${file.version}`,
      this.#whole,
    );
    if (!ground || (draft.floor.length && !isCalibrating)) return [];
    return [this.grid(ground.grid, this.#whole)];
  }

  calibration() {
    const { points, marks } = this.editor.draft;
    return [
      ...marks.flatMap((mark, n) => this.#mark(mark, n)),
      ...points.flatMap((point, n) => this.#point(point, n)),
    ];
  }

  #point({ pixel }, index) {
    const { shown, error } = this.editor.view.points[index] ?? {};
    const attributes = this.attributes("points", index);
    return [
      shown && svg("g", attributes, ...stroked(`M${pixel}L${shown}`)),
      this.crosshair(pixel, attributes, shown ? `${index + 1}: ${error.toFixed(1)} px` : `${index + 1}`),
    ];
  }

  /** A person is marked only in the frame that shows them, under the figure that the camera expects. */
  #mark({ kind, ends, group, frame = null }, index) {
    if (kind === "figure" && frame !== (this.editor.frame ?? null)) return [];
    const { figure } = this.editor.view.marks[index] ?? {};
    const attributes = this.attributes("marks", index);
    const label = svg("text", { x: 9, y: -9 }, [index + 1, group].filter(Boolean).join(" "));
    return [
      figure && svg("g", { class: "person expected" }, ...stroked(figure)),
      svg("g", attributes, ...stroked(`M${ends.join("L")}`)),
      ...ends.map((at, end) =>
        this.pinned(at, { ...attributes, "data-end": end }, svg("circle", { r: 5 }), !end && label),
      ),
    ];
  }
}
