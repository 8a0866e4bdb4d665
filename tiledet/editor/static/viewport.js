// A drawing over a picture, which pans and zooms.

import { stroked, svg } from "./dom.js";
import { distance, minus } from "./vectors.js";

export const SLIP = 4; // screen pixels that a click may move and still be a click

export const onScreen = ({ clientX, clientY }) => [clientX, clientY];

/** Subclasses have `draw()`, which fills the `overlay`. */
export class Viewport {
  image = svg("image", { preserveAspectRatio: "none" });
  overlay = svg("g");
  #box = [0, 0, 1, 1];

  constructor(element) {
    this.element = element;
    element.append(this.image, this.overlay);
    element.oncontextmenu = (event) => event.preventDefault();
    element.onwheel = (event) => {
      event.preventDefault();
      const [x, y] = this.locate(event);
      const [left, top, width, height] = this.#box;
      const factor = 1.2 ** Math.max(-1, Math.min(1, event.deltaY / 50));
      this.look([x + (left - x) * factor, y + (top - y) * factor, width * factor, height * factor]);
    };
    new ResizeObserver(() => this.draw()).observe(element);
  }

  /** Screen pixels for each unit. */
  get zoom() {
    return this.element.getScreenCTM().a;
  }

  /** Where a pointer is, in the drawing's units. */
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

  /** After the press `down`, calls `onDrag(move)` for each move, and at last `onEnd(whether it dragged)`. */
  follow(down, onDrag, onEnd) {
    const { element } = this;
    let dragged = false;
    element.setPointerCapture(down.pointerId);
    element.onpointermove = (move) => {
      dragged ||= distance(onScreen(move), onScreen(down)) > SLIP;
      if (dragged) onDrag(move);
    };
    element.onpointerup = element.onpointercancel = () => {
      element.onpointermove = element.onpointerup = element.onpointercancel = null;
      onEnd(dragged);
    };
  }

  panFrom(down, onClick) {
    const held = this.locate(down);
    const pan = (move) => {
      const [[x, y], [left, top, ...size]] = [minus(held, this.locate(move)), this.#box];
      this.look([left + x, top + y, ...size]);
    };
    this.follow(down, pan, (dragged) => dragged || onClick());
  }

  showImage(href, [x, y, width, height]) {
    for (const [name, value] of Object.entries({ href, x, y, width, height })) {
      if (this.image.getAttribute(name) !== String(value)) this.image.setAttribute(name, value);
    }
  }

  /** Children that keep their size on screen, whatever the zoom. */
  pinned(at, attributes, ...children) {
    return at && svg("g", { transform: `translate(${at}) scale(${this.unit})`, ...attributes }, ...children);
  }

  /** The path `d`, cut off at the picture's `box`. */
  grid(d, box) {
    const [x, y, width, height] = box;
    return svg("svg", { class: "metres", x, y, width, height, viewBox: box.join(" ") }, ...stroked(d));
  }

  crosshair(at, attributes, label) {
    const parts = [svg("circle", { r: 7 }), svg("path", { d: "M-4 0H4M0 -4V4" })];
    return this.pinned(at, attributes, ...parts, svg("text", { x: 11, y: -8 }, label));
  }

  /** Replaces the overlay by what `layers()` gives. */
  paint(layers) {
    this.unit = 1 / this.zoom; // Read once, as each reading lays the page out.
    this.overlay.replaceChildren(...layers().filter(Boolean));
  }
}
