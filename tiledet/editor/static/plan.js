// The floor plan: the scene from above, in metres with Y down.

import { svg } from "./dom.js";
import { KEYS, anchors } from "./entries.js";
import { Pane } from "./pane.js";

const flipped = ([x, y]) => [x, -y];

export class Plan extends Pane {
  constructor(editor) {
    super(editor, "plan");
  }

  /** Shows the room, and the floor in view while the room has no outline. */
  frame() {
    const { draft, ground } = this.editor;
    const points = KEYS.flatMap((key) => draft[key].flatMap(anchors));
    points.push(...draft.points.map(({ floor }) => floor).filter((floor) => !floor.includes(null)));
    if (!draft.floor.length)
      points.push(
        ...(ground?.near ?? [
          [0, 0],
          [8, 8],
        ]),
      );
    const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => -y)];
    const [left, top] = [Math.min(...xs), Math.min(...ys)];
    const [width, height] = [Math.max(...xs) - left, Math.max(...ys) - top];
    const margin = 0.5 + 0.06 * Math.max(width, height);
    this.look([left - margin, top - margin, width + 2 * margin, height + 2 * margin]);
  }

  pick(at) {
    return flipped(at);
  }

  corners() {
    return [...this.editor.handles.map(({ at }) => at), ...this.editor.sketch].map(flipped);
  }

  underlay() {
    const { ground, view } = this.editor;
    const [x1, y1, x2, y2] = ground?.box ?? [0, 0, 0, 0];
    this.showImage(ground?.image ?? "data:,", [x1, -y2, x2 - x1, y2 - y1]);
    const lens =
      view.camera &&
      svg("path", {
        class: "lens",
        d: "M-12 -6H2V-2L10 -6V6L2 2V6H-12Z",
        transform: `rotate(${-view.camera.heading_deg})`,
      });
    return [...this.#grid(), lens && this.pinned(flipped(view.camera.position), {}, lens)];
  }

  #grid() {
    const bounds = this.element.getBoundingClientRect();
    const [left, top] = this.locate({ clientX: bounds.left, clientY: bounds.top });
    const [right, bottom] = this.locate({ clientX: bounds.right, clientY: bounds.bottom });
    const decade = 10 ** Math.floor(Math.log10(32 * this.unit));
    const step = [1, 2, 5, 10].map((factor) => factor * decade).find((each) => each >= 32 * this.unit);
    const ticks = (from, to) =>
      Array.from({ length: (to - from) / step + 1 }, (_, n) =>
        Number(((Math.ceil(from / step) + n) * step).toFixed(4)),
      );
    const [xs, ys] = [ticks(left, right), ticks(top, bottom)];
    const d = [...xs.map((x) => `M${x} ${top}V${bottom}`), ...ys.map((y) => `M${left} ${y}H${right}`)].join(
      "",
    );
    return [
      svg("path", { class: "grid", d }),
      ...xs.slice(1).map((x) => this.pinned([x, bottom], {}, svg("text", { y: -9 }, `${x}`))),
      ...ys.map((y) => this.pinned([left, y], {}, svg("text", { x: 14 }, `${-y}`))),
    ];
  }

  calibration() {
    return this.editor.draft.points.map(
      ({ floor }, index) =>
        !floor.includes(null) &&
        this.crosshair(flipped(floor), this.attributes("points", index), `${index + 1}`),
    );
  }
}
