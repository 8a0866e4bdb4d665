// The page that aligns one camera of a site to another. A pair is [pixel in the first, pixel in the second].

import { Queue, call, fileIdentity, notSaved } from "./api.js";
import { byId, html } from "./dom.js";
import { rounded } from "./vectors.js";
import { Viewport } from "./viewport.js";

const HINT =
  "Click a spot of floor in one picture, then the same spot in the other. Drag to pan, scroll to zoom.";

const page = new Queue();
const selects = [...document.querySelectorAll("select")];
const { name, cameras } = await call("open");
/** By the two cameras' ids, their `pairs` and whether those are `unsaved`. It outlasts a reload. */
const work = JSON.parse(sessionStorage.getItem(fileIdentity)) ?? {};
let view;

const chosen = () => selects.map(({ value }) => value);
const current = () => (work[JSON.stringify(chosen())] ??= { pairs: [], unsaved: false });
const whole = () => current().pairs.filter((pair) => pair.every(Boolean));
const request = () => ({ camera: chosen()[0], reference: chosen()[1], pairs: whole() });
const hasUnsaved = () => Object.values(work).some(({ pairs, unsaved }) => unsaved && pairs.length > 0);

/** Only the last pair may lack its second click, so the whole ones keep their numbers. */
function change(edit) {
  page.run(async () => {
    edit(current().pairs);
    current().unsaved = true;
    await refresh();
  });
}

async function refresh() {
  view = await call("view", request());
  page.say(view.problem, true);
}

class SitePicture extends Viewport {
  constructor(id, side) {
    super(byId(id));
    this.side = side;
    this.element.onpointerdown = (down) => {
      const { index } = down.target.closest("[data-index]")?.dataset ?? {};
      const at = (event) => rounded(this.locate(event));
      if (index === undefined) return this.panFrom(down, () => down.button === 0 && this.#add(at(down)));
      const drag = (move) => {
        current().pairs[index][side] = at(move);
        this.draw();
      };
      this.follow(down, drag, (dragged) => dragged && change(() => {}));
    };
  }

  #add(pixel) {
    change((pairs) => {
      if (pairs.every((pair) => pair.every(Boolean))) pairs.push([null, null]);
      pairs.at(-1)[this.side] = pixel;
    });
  }

  showCamera() {
    const index = cameras.findIndex(({ id }) => id === chosen()[this.side]);
    this.box = [-0.5, -0.5, ...cameras[index].size];
    this.showImage(`background/${index}.jpg`, this.box);
    this.look(this.box);
  }

  draw() {
    if (!view) return;
    const mark = (pair, index) => {
      const attributes = { class: index === view.wrong_pair ? "points off" : "points", "data-index": index };
      return this.crosshair(pair[this.side], attributes, `${index + 1}`);
    };
    this.paint(() => [this.grid(view.grids[this.side], this.box), ...current().pairs.map(mark)]);
  }
}

const pictures = [new SitePicture("picture", 0), new SitePicture("reference", 1)];

function result() {
  if (whole().length < 3 || !view.errors || view.problem) return "";
  const error = Math.hypot(...view.errors) / Math.sqrt(view.errors.length);
  const { turn_deg, scale } = view.alignment;
  return `The cameras agree to ${error.toFixed(2)} m (root mean square), after a turn of ${turn_deg.toFixed(1)}° and a scale of ${scale.toFixed(3)}.`;
}

function row(pair, index) {
  const error = view?.errors?.[index];
  const text = !pair.every(Boolean)
    ? "now in the other"
    : whole().length > 2 && error >= 0
      ? `${error.toFixed(2)} m`
      : "";
  const onclick = ({ detail }) => detail < 2 && change((pairs) => pairs.splice(index, 1));
  return html(
    "div",
    { className: "row" },
    html("span", {}, `${index + 1}`),
    html("output", { className: index === view?.wrong_pair ? "error" : "" }, text),
    html("button", { className: "drop", title: "Delete", onclick }, "×"),
  );
}

function draw() {
  byId("message").textContent = page.message?.text ?? HINT;
  byId("message").className = page.message?.isError ? "error" : "";
  byId("state").textContent = hasUnsaved() ? "Unsaved changes" : "";
  byId("points").replaceChildren(...current().pairs.map(row));
  byId("result").textContent = view ? result() : "";
  for (const picture of pictures) picture.draw();
  sessionStorage.setItem(fileIdentity, JSON.stringify(work));
}

/** Offers `names` in a select, which keeps its value if that is among them. */
function offer(select, names) {
  const value = names.includes(select.value) ? select.value : names[0];
  select.replaceChildren(
    ...names.map((name) => html("option", { value: name, selected: name === value }, name)),
  );
}

async function showChosen() {
  const { id, floor } = cameras.find(({ id }) => id === selects[0].value);
  offer(
    selects[1],
    cameras.filter((other) => other.floor === floor && other.id !== id).map(({ id }) => id),
  );
  view = null;
  for (const picture of pictures) picture.showCamera();
  await refresh();
}

async function save() {
  await call("save", request()).catch((error) => Promise.reject(notSaved(error)));
  current().unsaved = false;
  page.say(`Saved. ${result()}`);
}

document.title = `tiledet: ${name}`;
byId("name").textContent = name;
offer(
  selects[0],
  cameras.map(({ id }) => id),
);
// The first camera of a floor usually gives its coordinates, so the second is the one to align.
selects[0].value = cameras.find(
  (each, index) => cameras.findIndex(({ floor }) => floor === each.floor) < index,
).id;
for (const select of selects) select.onchange = () => page.run(showChosen);
byId("save").onclick = () => page.run(save);
addEventListener("beforeunload", (event) => hasUnsaved() && event.preventDefault());
page.addEventListener("change", draw);
page.run(showChosen);
