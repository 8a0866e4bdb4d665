// What buttons and keys do. Each command takes the editor.

import { call } from "./api.js";
import { newUid, same, toServer } from "./drafts.js";
import { KEYS, KINDS, anchors, freeId, isSingle, moved, prefixOf, tableAt } from "./entries.js";
import { mean } from "./vectors.js";

const COPY_SHIFT = [0.5, -0.5]; // metres

export function update(draft, { key, index }, values) {
  Object.assign(draft[key][index], values);
}

/** Adds an entry, named `prefix` and a number if there is a prefix, and returns its place. */
export function add(draft, key, values, prefix) {
  if (isSingle(key)) draft[key] = [{ uid: newUid(key), ...draft[key][0], ...values }];
  else draft[key].push({ ...values, id: prefix && freeId(draft, prefix), uid: newUid(key) });
  return { key, index: draft[key].length - 1 };
}

/** An outline that is begun is closed first, rather than lost. */
export async function chooseTool(editor, tool) {
  if (tool === editor.tool && editor.sketch.length) return;
  await closeOutline(editor);
  await dropTo(editor, tool);
}

async function dropTo(editor, tool) {
  const selection = tool === "select" && !editor.isCalibrating ? editor.selection : [];
  const frame = tool === "figure" ? (editor.frame ?? editor.file.frames[0]) : editor.frame;
  await editor.show(editor.draft, selection, { tool, frame, sketch: [], message: null });
}

/** Drops a refused value, or else the tool with its outline, or else the selection. */
export async function escape(editor) {
  editor.say(null);
  if (editor.refusals.size) editor.refusals.clear();
  else if (editor.tool === "select") await editor.select([]);
  else await dropTo(editor, KINDS[editor.tool]?.calibrates ? "camera" : "select");
}

export async function closeOutline(editor) {
  if (editor.sketch.length < 3) return;
  const { key, values } = KINDS[editor.tool];
  await editor.change((draft) => [add(draft, key, { polygon: editor.sketch, ...values }, editor.tool)]);
  editor.sketch = [];
  await dropTo(editor, "select");
}

export function remove(editor, places = editor.selection) {
  return editor.change((draft) => {
    for (const key of KEYS)
      draft[key] = draft[key].filter((_, index) => !places.some((p) => same(p, { key, index })));
    return [];
  });
}

export function copy(editor) {
  const originals = editor.selection.filter(({ key }) => !isSingle(key) && !editor.isCalibrating);
  return editor.change((draft) =>
    originals.map(({ key, index }) => {
      const entry = draft[key][index];
      const values = { ...structuredClone(entry), ...moved(editor.full(key, entry), COPY_SHIFT) };
      return add(draft, key, values, prefixOf(entry.id ?? "area"));
    }),
  );
}

/** Moves the selection in a draft as one body. It turns about its mean, which a turn leaves in place. */
export function moveSelection(editor, draft, shift, degrees = 0) {
  const points = editor.selection.flatMap((place) => anchors(editor.at(place, draft)));
  for (const place of points.length ? editor.selection : [])
    update(draft, place, moved(editor.at(place, draft), shift, degrees, mean(points)));
}

export const nudge = (editor, shift) => editor.change((draft) => moveSelection(editor, draft, shift));

let turns = {};

/** Turns in a row all start from the same draft, so that their rounding does not add up. */
export async function turn(editor, degrees) {
  const goesOn = turns.result === editor.settled && same(turns.selection, editor.selection);
  const [origin, total] = goesOn ? [turns.origin, turns.total + degrees] : [editor.settled, degrees];
  await editor.change((draft) => {
    Object.assign(draft, structuredClone(origin));
    if (total % 360) moveSelection(editor, draft, [0, 0], total);
  });
  turns = { origin, total, selection: editor.selection, result: editor.settled };
}

/** The names stay with left and right, so they trade places. */
export function flipLine(editor) {
  const [place] = editor.selection;
  const { start, end } = editor.at(place);
  return editor.change((draft) => update(draft, place, { start: end, end: start }));
}

export function selectSeats(editor) {
  const { tables, seats } = editor.draft;
  const places = seats.flatMap(({ position }, index) =>
    editor.isSelected({ key: "tables", index: tableAt(tables, position)?.index })
      ? [{ key: "seats", index }]
      : [],
  );
  return editor.select([...editor.selection, ...places.filter((place) => !editor.isSelected(place))]);
}

/** Makes seats of the proposals at `places`. */
export function acceptSeats(editor, places = editor.selection) {
  const chosen = places.filter(({ key }) => key === "proposed_seats").map(({ index }) => index);
  return editor.change((draft) => {
    const seats = chosen.map((index) => draft.proposed_seats[index]);
    draft.proposed_seats = draft.proposed_seats.filter((seat) => !seats.includes(seat));
    return seats.map((seat) => add(draft, "seats", seat, KINDS.seat.prefix));
  });
}

/** From here on the camera follows the points and marks. */
export async function fitCamera(editor) {
  await editor.change((draft) => void (draft.fit.is_on = true));
  const { camera, distance_error } = await call("fit", toServer(editor.draft));
  const [problem] = editor.view.problems;
  if (problem || !camera) throw new Error(problem ?? "A fit needs four floor points, or a person marked.");
  if (!same(camera, editor.draft.camera))
    await editor.change((draft) => void Object.assign(draft, { camera, distance_error }));
  editor.showsMounting = false;
  await chooseTool(editor, "camera");
  const known = editor.draft.points.filter(({ floor }) => !floor.includes(null)).length;
  const advice = known === 4 ? " Four points can hide a mistake, which a fifth would show." : "";
  editor.say(`Fitted. Check the grid, and drag the test person about.${advice}`);
}

/** Types `values` over the camera's mounting. The points and marks stay, but no longer move it. */
export function mount(draft, mounting, values = {}) {
  draft.camera = { ...(draft.camera && !draft.camera.matrix ? draft.camera : mounting), ...values };
  [draft.fit.is_on, draft.distance_error] = [false, undefined];
}

export async function openMounting(editor) {
  if (!editor.draft.camera) {
    const { camera } = await call("mount", { start: editor.draft.start });
    await editor.change((draft) => mount(draft, camera));
  }
  editor.showsMounting = true;
  await chooseTool(editor, "camera");
}
