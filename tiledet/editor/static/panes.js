// The two drawings of the scene. A pane's units are pixels of the picture, or metres with Y down.

import { byId, svg } from "./dom.js";
import { call, toServer } from "./editor.js";
import { KEYS, anchors } from "./entries.js";

class Pane {
  #overlay = svg("g");
  #box = [0, 0, 1, 1];

  constructor(editor, name) {
    Object.assign(this, {
      editor,
      name,
      element: byId(name),
      image: svg("image", { preserveAspectRatio: "none" }),
    });
    this.element.append(this.image, this.#overlay);
    this.element.onwheel = (event) => {
      event.preventDefault();
      const [x, y] = this.locate(event);
      const [left, top, width, height] = this.#box;
      const factor = 1.2 ** Math.max(-1, Math.min(1, event.deltaY / 50));
      this.look([x + (left - x) * factor, y + (top - y) * factor, width * factor, height * factor]);
    };
    new ResizeObserver(() => this.draw()).observe(this.element);
  }

  /** Screen pixels for each unit. */
  get zoom() {
    return this.element.getScreenCTM().a;
  }

  /** Where a pointer is, in the pane's units. */
  locate({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(this.element.getScreenCTM().inverse());
    return [x, y];
  }

  /** Shows the box [left, top, width, height]. */
  look(box) {
    this.#box = box;
    this.element.setAttribute("viewBox", box.join(" "));
    this.draw();
  }

  pan([x, y]) {
    const [left, top, width, height] = this.#box;
    this.look([left + x, top + y, width, height]);
  }

  showImage(href, [x, y, width, height]) {
    for (const [name, value] of Object.entries({ href, x, y, width, height })) {
      if (this.image.getAttribute(name) !== String(value)) this.image.setAttribute(name, value);
    }
  }

  /** This pane's half of one of the server's drawings. */
  drawing(item) {
    return item[this.name];
  }

  /** Where the floor under an entry's middle is, if that differs from where the entry is drawn. */
  foot({ key, index }) {
    return this.drawing(this.editor.view.items[key][index]).foot;
  }

  /** Children that keep their size on screen, whatever the zoom. */
  pinned(at, attributes, ...children) {
    return at && svg("g", { transform: `translate(${at}) scale(${this.unit})`, ...attributes }, ...children);
  }

  draw() {
    const { draft, view, handles } = this.editor;
    if (!view) return;
    this.unit = 1 / this.zoom;
    const items = Object.entries(view.items)
      .flatMap(([key, list]) => list.map((item, index) => ({ key, index, ...this.drawing(item) })))
      .filter(({ centre }) => centre)
      .sort((a, b) => b.area - a.area); // The small stay within reach, on top of the large.
    const marks = this.marks().map((at, index) => {
      const role = handles[index]?.role;
      if (!role) return this.pinned(at, {}, svg("circle", { class: "corner", r: 4 }));
      return this.pinned(
        at,
        { class: `handle ${role}`, "data-handle": index },
        svg("circle", { r: role === "turn" ? 7 : 5 }),
      );
    });
    const layers = [
      ...this.underlay(),
      ...items.map((item) => this.#wireframe(item)),
      ...items.map((item) => this.#label(item)),
      svg("path", { class: "sketch", d: this.drawing(view.sketch)?.edges ?? "" }),
      ...draft.points.flatMap((point, index) => this.point(point, index)),
      ...marks,
    ];
    this.#overlay.classList.toggle(
      "focused",
      this.editor.selection.length > 0 && this.editor.tool === "select",
    );
    this.#overlay.replaceChildren(...layers.filter(Boolean));
  }

  #attributes(key, index) {
    const selected = this.editor.isSelected({ key, index });
    return { class: selected ? `${key} selected` : key, "data-key": key, "data-index": index };
  }

  #wireframe({ key, index, edges, hull }) {
    const grip = hull ? svg("path", { class: "hull", d: hull }) : svg("path", { class: "reach", d: edges });
    const strokes = ["shadow", "edges"].map((name) => svg("path", { class: name, d: edges }));
    return svg("g", this.#attributes(key, index), grip, ...strokes);
  }

  #label({ key, index, centre }) {
    // Seats are too many and too small to name all at once.
    if (key === "seats" && !this.editor.isSelected({ key, index })) return null;
    const entry = this.editor.at({ key, index });
    const label = key === "person" ? `${entry.height.toFixed(2)} m` : (entry.id ?? entry.activity);
    const y = ["lines", "seats", "person"].includes(key) ? -22 : 0; // clear of the arrow or ring
    return label && this.pinned(centre, this.#attributes(key, index), svg("text", { y }, label));
  }

  /** A floor point's crosshair. */
  target(at, index, label) {
    const parts = [
      svg("circle", { r: 7 }),
      svg("path", { d: "M-4 0H4M0 -4V4" }),
      svg("text", { x: 11, y: -8 }, label),
    ];
    return this.pinned(at, this.#attributes("points", index), ...parts);
  }
}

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
    const { draft } = this.editor;
    if (!draft.camera)
      throw new Error("The picture needs a camera first: add floor points, or draw on the plan.");
    const { at } = await call("pick", { draft: toServer(draft), pixel, height });
    if (!at) throw new Error("That is beyond the horizon. Use the plan there.");
    return at;
  }

  /** Where the handles are, then the corners of an open outline. */
  marks() {
    return this.editor.view.handles;
  }

  underlay() {
    this.showImage("background.jpg", this.#whole);
    const { draft, ground, tool } = this.editor;
    if (!ground || (draft.floor.length && tool !== "point")) return [];
    const [x, y, width, height] = this.#whole;
    const grid = svg("path", { class: "grid", d: ground.grid });
    return [svg("svg", { x, y, width, height, viewBox: this.#whole.join(" ") }, grid)];
  }

  point({ pixel }, index) {
    const { shown, error } = this.editor.view.points[index] ?? {};
    return [
      shown && svg("path", { class: "points miss", d: `M${pixel}L${shown}` }),
      this.target(pixel, index, shown ? `${index + 1}: ${error.toFixed(1)} px` : `${index + 1}`),
    ];
  }
}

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

  marks() {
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
      ...xs.map((x) => this.pinned([x, bottom], {}, svg("text", { y: -9 }, `${x}`))),
      ...ys.map((y) => this.pinned([left, y], {}, svg("text", { x: 14 }, `${-y}`))),
    ];
  }

  point({ floor }, index) {
    return floor.includes(null) ? [] : [this.target(flipped(floor), index, `${index + 1}`)];
  }
}
