// The draft, its history and the selection. A change counts only once the server has drawn it, and so has
// checked it. Until then nothing is assigned, so a request that fails leaves the page as it was.
//
// A place is { key, index } in the draft.

import { Queue, call } from "./api.js";
import { fromServer, newUid, same, toServer } from "./drafts.js";
import { KEYS, KINDS, gripHeight, handlesOf, kindOf } from "./entries.js";
import { rounded } from "./vectors.js";

const evidence = ({ points, marks, fit }) => ({ points, marks, fit });

const contents = (draft) => ({ ...toServer(draft).room, distance_error: null });

/** Gives `draft` the room of `origin`, moved so as to keep its place in the picture. See carry.py. */
async function carry(origin, draft) {
  const { room, camera: old } = toServer(origin);
  const { camera } = draft;
  const moved = fromServer(same(camera, old) ? { room } : await call("carry", { room, old, camera }));
  for (const key of KEYS.filter((key) => key in room))
    draft[key] = moved[key].map((entry, index) => ({ ...entry, uid: origin[key][index].uid }));
  draft.walked = moved.walked;
}

export class Editor extends Queue {
  tool = "select";
  selection = [];
  /** The corners of an outline that is not yet closed. */
  sketch = [];
  /** By field, the { typed, reason } of values that were refused and are not yet corrected. */
  refusals = new Map();
  /** What following the file has changed of the page's own edits since the last save. */
  notes = [];
  past = [];
  future = [];
  /** The name of the picture with people that is shown, if any. */
  frame = null;
  showsWalked = true;
  showsMounting = false;
  isDragging = false;
  /** For a draft, the one since which only the camera has changed. Carried from there, rounding never adds up. */
  #origins = new WeakMap();

  /** Whether closing the page would lose work. */
  get isChanged() {
    return (
      Boolean(this.draft) && (this.sketch.length > 0 || !same(toServer(this.draft), toServer(this.saved)))
    );
  }

  get isCalibrating() {
    return this.tool === "camera" || Boolean(KINDS[this.tool]?.calibrates);
  }

  /** The server's description of each field that a kind of entry has. */
  fields(kind) {
    return this.file.fields[KINDS[kind].model] ?? {};
  }

  /** An entry with its defaults filled in. */
  full(key, entry) {
    const fields = Object.entries(this.fields(kindOf(key, entry)));
    const given = Object.entries(entry).filter(([, value]) => value !== undefined);
    return Object.fromEntries([...fields.map(([name, field]) => [name, field.default]), ...given]);
  }

  at({ key, index }, draft = this.draft) {
    return this.full(key, draft[key][index]);
  }

  isSelected(place) {
    return this.selection.some((each) => same(each, place));
  }

  /** Draws a draft, and only then makes it the current one, together with any other `state`. */
  async show(draft = this.draft, selection = this.selection, state = {}) {
    const { sketch = this.sketch } = state;
    let ground = draft.camera && this.ground;
    if (draft.camera && (state.file || !same(draft.camera, this.draft?.camera)))
      ({ ground } = await call("ground", { camera: draft.camera }));
    if (ground && !draft.person.length) draft.person = [{ position: rounded(ground.middle), uid: newUid() }];
    const only = selection.length === 1 && this.at(selection[0], draft);
    const height = only && gripHeight(selection[0].key, only);
    const handles = only ? handlesOf(only) : [];
    const view = await call("view", {
      draft: toServer(draft),
      person: draft.person.map(({ position, height }) => ({ position, height })),
      sketch,
      handles: [...handles.map(({ at }) => [...at, height]), ...sketch.map((at) => [...at, 0])],
    });
    Object.assign(this, { draft, selection, ground, handles, view }, state);
  }

  select(selection) {
    return this.show(this.draft, selection);
  }

  /**
   * Shows `edit` applied to a copy of the settled draft. `edit` may return a new selection.
   * A stroke that `isHalfDrawn` says nothing of the camera yet.
   */
  async preview(edit, { isHalfDrawn = false } = {}) {
    const { settled } = this;
    const draft = structuredClone(settled);
    const selection = edit(draft);
    const origin = this.#origins.get(settled) ?? settled;
    if (same(contents(draft), contents(settled))) this.#origins.set(draft, origin);
    if (draft.fit.is_on && !isHalfDrawn && !same(evidence(draft), evidence(settled))) await this.#fit(draft);
    if (draft.camera && origin.camera && !same(draft.camera, settled.camera)) await carry(origin, draft);
    await this.show(draft, Array.isArray(selection) ? selection : this.selection);
    this.say(null);
  }

  /** With too little to fit to, the saved camera is back. */
  async #fit(draft) {
    const fitted = await call("fit", toServer(draft));
    const source = [fitted, this.saved, draft].find(({ camera }) => camera) ?? {};
    Object.assign(draft, {
      camera: source.camera ?? null,
      distance_error: source.distance_error ?? undefined,
    });
    // Floor points bring their own axes, in which the test person's old place may be out of view.
    if (same(draft.marks, this.settled.marks) && !same(draft.camera, this.settled.camera)) draft.person = [];
  }

  /** Makes what is shown one step of the history. */
  settle() {
    const hasNewCamera = !same(this.draft.camera, this.settled.camera);
    if (!same(this.draft, this.settled)) [this.past, this.future] = [[...this.past, this.settled], []];
    this.settled = this.draft;
    if (hasNewCamera) this.dispatchEvent(new Event("camera"));
  }

  async change(edit) {
    await this.preview(edit);
    this.settle();
  }

  undo() {
    if (!this.sketch.length) return this.#travel(this.past, this.future);
    return this.show(this.draft, this.selection, { sketch: this.sketch.slice(0, -1) });
  }

  redo() {
    return this.#travel(this.future, this.past);
  }

  async #travel(from, to) {
    if (!from.length) return;
    await this.show(from.at(-1), []);
    to.push(this.settled);
    this.settled = from.pop();
    this.refusals.clear();
    this.say(null);
  }
}
