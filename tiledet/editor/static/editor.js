// The draft, its history and the selection. A change counts only once the server has drawn it, and
// so has checked it.
//
// A draft has a list under each of KEYS, the floor too, and a `camera`. A place is { key, index }.

import { KEYS, KINDS, gripHeight, handlesOf, kindOf } from "./entries.js";
import { rounded } from "./vectors.js";

export const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);

export async function call(name, body = {}) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`api/${name}`, request).catch(() => {
    throw new Error(
      "The editor's server does not answer. Start it again on this --port to keep your changes.",
    );
  });
  const answer = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  if (answer.error) throw Object.assign(new Error(answer.error), answer);
  return answer;
}

function fromServer({ room, camera = null, points }) {
  const lists = Object.fromEntries(KEYS.map((key) => [key, []]));
  return { ...lists, ...room, floor: room.floor ? [{ polygon: room.floor }] : [], camera, points };
}

export function toServer({ camera, points, person, floor, ...lists }) {
  return {
    room: { floor: floor[0]?.polygon, ...lists },
    camera,
    points: points.map(({ pixel, floor }) => ({ pixel, floor: floor.includes(null) ? null : floor })),
  };
}

/** What a save would write. */
const content = (draft) => ({ ...toServer(draft), points: null });

export class Editor extends EventTarget {
  tool = "select";
  selection = [];
  sketch = [];
  message = null;
  past = [];
  future = [];
  #queue = Promise.resolve();
  #waiting = 0;

  /** Runs `task` after all earlier ones, so that answers never overtake each other. */
  run(task) {
    document.body.ariaBusy = ++this.#waiting > 0;
    this.#queue = this.#queue
      .then(task)
      .catch((error) => this.say(error.message, true))
      .then(() => this.dispatchEvent(new Event("change")))
      .finally(() => (document.body.ariaBusy = --this.#waiting > 0));
  }

  say(text, isError = false) {
    this.message = text && { text, isError };
  }

  async open() {
    this.file = await call("open");
    this.saved = fromServer(this.file.draft);
    await this.show(this.saved);
    this.settled = this.draft;
    if (!this.draft.camera) this.tool = "point";
    this.say(this.file.problem, true);
  }

  get isChanged() {
    return Boolean(this.draft) && !same(content(this.draft), content(this.saved));
  }

  /** The server's description of each field that a kind of entry has. */
  fields(kind) {
    return this.file.fields[KINDS[kind].model] ?? {};
  }

  /** An entry with its defaults filled in. */
  full(key, entry) {
    const fields = Object.entries(this.fields(kindOf(key, entry)));
    return { ...Object.fromEntries(fields.map(([name, field]) => [name, field.default])), ...entry };
  }

  at({ key, index }, draft = this.draft) {
    return this.full(key, draft[key][index]);
  }

  isSelected(place) {
    return this.selection.some((each) => same(each, place));
  }

  async show(draft = this.draft, selection = this.selection) {
    let ground = this.ground;
    if (!same(draft.camera, this.draft?.camera)) ({ ground } = await call("ground", toServer(draft)));
    if (ground && !draft.person.length) draft.person = [{ position: rounded(ground.middle) }];
    const only = selection.length === 1 && this.at(selection[0], draft);
    const height = only && gripHeight(selection[0].key, only);
    const handles = only ? handlesOf(only) : [];
    const view = await call("view", {
      draft: toServer(draft),
      person: draft.person,
      sketch: this.sketch,
      handles: [...handles.map(({ at }) => [...at, height]), ...this.sketch.map((at) => [...at, 0])],
    });
    Object.assign(this, { draft, selection, ground, handles, view });
  }

  select(selection) {
    return this.show(this.draft, selection);
  }

  /** Shows `edit` applied to a copy of the settled draft. `edit` may return a new selection. */
  async preview(edit) {
    const draft = structuredClone(this.settled);
    const selection = edit(draft);
    await this.show(draft, Array.isArray(selection) ? selection : this.selection);
    this.say(null);
  }

  /** Makes what is shown one step of the history. */
  settle() {
    if (!same(this.draft, this.settled)) [this.past, this.future] = [[...this.past, this.settled], []];
    this.settled = this.draft;
  }

  async change(edit) {
    await this.preview(edit);
    this.settle();
  }

  undo() {
    return this.sketch.pop() ? this.show() : this.#travel(this.past, this.future);
  }

  redo() {
    return this.#travel(this.future, this.past);
  }

  async #travel(from, to) {
    if (!from.length) return;
    await this.show(from.at(-1), []);
    to.push(this.settled);
    this.settled = from.pop();
    this.say(null);
  }

  /** `prefer` is "page" or "file", for values that both have changed. */
  async save(prefer) {
    this.file = await call("save", { base: toServer(this.saved), draft: toServer(this.draft), prefer });
    this.saved = fromServer(this.file.draft);
    // Undoing past a merge would silently undo the edits made outside too.
    if (this.file.merged) [this.past, this.future] = [[], []];
    const { person, points } = this.draft;
    await this.show({ ...this.saved, person, points }, this.file.merged ? [] : this.selection);
    this.settled = this.draft;
    const notes = [
      this.file.merged && "The edits made to the file meanwhile are kept.",
      !same(points, this.saved.points) && "Floor points are saved only with a camera newly fitted to them.",
    ];
    this.say(["Saved.", ...notes.filter(Boolean)].join(" "));
  }
}
