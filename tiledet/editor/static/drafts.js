// A draft is the scene as the page holds it: a list of entries under each of KEYS, the floor too, and other
// values such as the `camera`. An entry's `uid` stays with it through every edit, and is never saved.

import { KEYS } from "./entries.js";

/** Whether two JSON values are equal, but for the order of keys, absent values and a file's rounding. */
export function same(a, b) {
  if (typeof a === "number" && typeof b === "number") return Math.abs(a - b) < 1e-9;
  if (!(a instanceof Object && b instanceof Object)) return (a ?? null) === (b ?? null);
  return a.length === b.length && Object.keys({ ...a, ...b }).every((key) => same(a[key], b[key]));
}

/** A scene has one floor, which so is the same entry whoever draws it. */
export const newUid = (key) => (key === "floor" ? key : crypto.randomUUID());

export const withoutUid = ({ uid, ...entry }) => entry;

export function fromServer({ room, camera = null, ...marks }) {
  const draft = { ...room, ...marks, camera, floor: room.floor && [{ polygon: room.floor }] };
  for (const key of KEYS) draft[key] = (draft[key] ?? []).map((entry) => ({ ...entry, uid: newUid(key) }));
  return draft;
}

/** What a save would write. */
export function toServer(draft) {
  const lists = Object.fromEntries(KEYS.map((key) => [key, draft[key].map(withoutUid)]));
  const { camera, points, marks, fit, start, person, floor, ...room } = { ...draft, ...lists };
  return { room: { floor: floor[0]?.polygon, ...room }, camera, points, marks, fit, start };
}

/** The places that `entries` have in a draft, if it still holds them. */
export const placesOf = (entries, draft) =>
  KEYS.flatMap((key) =>
    draft[key].flatMap(({ uid }, index) =>
      entries.some((each) => each.uid === uid) ? [{ key, index }] : [],
    ),
  );
