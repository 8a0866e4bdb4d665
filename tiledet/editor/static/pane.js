// What the two drawings of the scene, the picture and the plan, have in common.

import { byId, stroked, svg } from "./dom.js";
import { FURNITURE } from "./entries.js";
import { bearing, minus, turned } from "./vectors.js";
import { Viewport } from "./viewport.js";

export class Pane extends Viewport {
  constructor(editor, name) {
    super(byId(name));
    Object.assign(this, { editor, name });
  }

  /** Where the floor under an entry's middle is, if that differs from where the entry is drawn. */
  foot({ key, index }) {
    return this.editor.view.items[key][index][this.name].foot;
  }

  draw() {
    const { view, handles, selection, tool, isCalibrating, showsWalked } = this.editor;
    if (!view) return;
    const items = Object.entries(view.items)
      .flatMap(([key, list]) => list.map((item, index) => ({ key, index, ...item[this.name] })))
      .filter(({ centre }) => centre)
      .sort(backToFront);
    this.overlay.classList.toggle("focused", isCalibrating || (selection.length > 0 && tool === "select"));
    this.paint(() => [
      ...this.underlay(),
      showsWalked && svg("path", { class: "walked", d: view.walked[this.name] }),
      ...items.map((item) => this.#wireframe(item)),
      ...items.flatMap((item) => [this.#label(item), item.across && this.#sides(item)]),
      svg("path", { class: "sketch", d: view.sketch[this.name]?.edges ?? "" }),
      ...(isCalibrating ? this.calibration() : []),
      ...this.corners().map((at, index) => this.#handle(at, handles[index], index)),
    ]);
  }

  attributes(key, index) {
    const { is_off, problem } = (this.editor.view.items[key] ?? this.editor.view[key])[index] ?? {};
    const classes = [key, this.editor.isSelected({ key, index }) && "selected", (is_off || problem) && "off"];
    return { class: classes.filter(Boolean).join(" "), "data-key": key, "data-index": index };
  }

  #wireframe({ key, index, edges, hull }) {
    const grip = hull ? svg("path", { class: "hull", d: hull }) : svg("path", { class: "reach", d: edges });
    return svg("g", this.attributes(key, index), grip, ...stroked(edges));
  }

  #label({ key, index, centre, across }) {
    // Seats are too many and too small to name all at once.
    if (key === "seats" && !this.editor.isSelected({ key, index })) return null;
    if (this.editor.isCalibrating && key !== "person") return null;
    const entry = this.editor.at({ key, index });
    const special = { person: `${entry.height?.toFixed(2)} m`, proposed_seats: "seat?" };
    const label = special[key] ?? entry.id ?? entry.activity;
    // Clear of the ring, or of the arrows across a line.
    const [x, y] = across
      ? turned([42, 0], bearing(...across))
      : [0, ["seats", "person"].includes(key) ? -22 : 0];
    return (
      label && this.pinned(across?.[0] ?? centre, this.attributes(key, index), svg("text", { x, y }, label))
    );
  }

  /** An arrow to each side of a line, with the name that a crossing in that direction gets. */
  #sides({ key, index, across: [middle, along, left] }) {
    const [ahead, aside] = [minus(along, middle), minus(left, middle)];
    const toLeft = bearing(middle, along) + 90 * Math.sign(ahead[0] * aside[1] - ahead[1] * aside[0]);
    const parts = Object.entries({ left: toLeft, right: toLeft + 180 }).flatMap(([side, angle]) => {
      const [x, y] = turned([26, 0], angle);
      const anchor = Math.abs(x) < 12 ? "middle" : x > 0 ? "start" : "end";
      return [
        svg("path", { class: "edges", d: "M0 0H16M11 -4L16 0L11 4", transform: `rotate(${angle})` }),
        svg("text", { class: `side ${anchor}`, x, y }, this.editor.at({ key, index })[side]),
      ];
    });
    return this.pinned(middle, this.attributes(key, index), ...parts);
  }

  /** A corner without a `handle` is one of an open outline. */
  #handle(at, handle, index) {
    if (!handle) return this.pinned(at, {}, svg("circle", { class: "corner", r: 4 }));
    const parts = [
      svg("circle", { r: handle.role === "turn" ? 7 : 5 }),
      handle.label && svg("text", { x: 11, y: -11 }, handle.label),
    ];
    return this.pinned(at, { class: `handle ${handle.role}`, "data-handle": index }, ...parts);
  }
}

/** In the picture near furniture covers far. Otherwise the small stay within reach, on top of the large. */
function backToFront(a, b) {
  const [first, second] = [a, b].map(({ key, depth }) => FURNITURE.includes(key) && depth > 0);
  return first - second || (first ? b.depth - a.depth : b.area - a.area);
}
