// How the scene's entries are made, moved, turned and sized. Their shapes are the server's to draw.

import {
  bearing,
  centimetres,
  distance,
  midpoint,
  minus,
  plus,
  rounded,
  turned,
  wholeDegrees,
} from "./vectors.js";

const SMALLEST = 0.1; // metres
const SHALLOWEST_BENCH = 0.25; // metres
const SEAT_REACH = 0.6; // metres from a table's edge, within which a seat belongs to the table

/**
 * What can be placed. `key` is its list in the scene, and `model` its fields' name on the server.
 * Either `make` gives its values for a place, or it is drawn as an outline and has `values` besides,
 * or it `calibrates` and is marked on the picture.
 */
export const KINDS = {
  floor: { key: "floor", values: {} },
  table: { key: "tables", model: "Table", prefix: "T", make: (center) => ({ center, size: [1.2, 0.7] }) },
  seat: { key: "seats", model: "Seat", prefix: "S", make: (position) => ({ position, facing_deg: 90 }) },
  proposal: { key: "proposed_seats", model: "Seat" },
  bench: {
    key: "benches",
    model: "Bench",
    prefix: "B",
    make: (center) => ({ center, size: [1.8, 0.5], facing_deg: 90 }),
  },
  box: {
    key: "obstacles",
    model: "Box",
    make: (center) => ({ shape: "box", center, size: [1, 0.6], height: 1 }),
  },
  cylinder: {
    key: "obstacles",
    model: "Cylinder",
    make: (center) => ({ shape: "cylinder", center, radius: 0.2, height: 2.5 }),
  },
  wall: { key: "obstacles", model: "Wall", make: (start) => ({ shape: "wall", ...segment(start) }) },
  mesh: { key: "obstacles", model: "MeshFile" },
  zone: { key: "zones", model: "Zone", values: {} },
  area: { key: "areas", model: "Area", values: { activity: "inaccessible" } },
  line: { key: "lines", model: "Line", make: (start) => segment(start) },
  person: { key: "person", model: "Person", make: (position) => ({ position }) },
  point: { key: "points", calibrates: true },
  figure: { key: "marks", calibrates: true },
  upright: { key: "marks", calibrates: true },
  parallel: { key: "marks", calibrates: true },
  length: { key: "marks", calibrates: true },
};

export const KEYS = [...new Set(Object.values(KINDS).map(({ key }) => key))];

export const FURNITURE = ["tables", "seats", "proposed_seats", "benches"];

const segment = (start) => ({ start, end: rounded(plus(start, [2, 0])) });

export const kindOf = (key, entry) =>
  entry.shape ?? entry.kind ?? Object.keys(KINDS).find((kind) => KINDS[kind].key === key);

/** Whether a scene has at most one of these, which so has no id. */
export const isSingle = (key) => key === "floor" || key === "person";

export const prefixOf = (id) => id.replace(/\d+$/, "") || "copy";

export function freeId(draft, prefix) {
  const taken = new Set(KEYS.flatMap((key) => draft[key].map(({ id }) => id)));
  for (let number = 1; ; number++) if (!taken.has(prefix + number)) return prefix + number;
}

// The functions below take entries with their defaults filled in, and return the values that change.

const angleName = (entry) => ["yaw_deg", "facing_deg"].find((name) => name in entry);

/** The direction of `size[0]`. A bench's length lies across the way that it faces. */
const lengthAngle = (entry) => entry.yaw_deg ?? entry.facing_deg + 90;

/** The floor points that place an entry. */
export const anchors = (entry) =>
  entry.polygon ?? [entry.center, entry.position, entry.start, entry.end].filter(Boolean);

/** The height at which the picture's pointer holds an entry: furniture's top, which is what shows. */
export const gripHeight = (key, entry) => (FURNITURE.includes(key) ? entry.height : 0);

/** Turned by `degrees` about `pivot`, then shifted. */
export function moved(entry, shift, degrees = 0, pivot = [0, 0]) {
  const move = (point) => rounded(plus(plus(pivot, shift), turned(minus(point, pivot), degrees)));
  const values = entry.polygon ? { polygon: entry.polygon.map(move) } : {};
  for (const name of ["center", "position", "start", "end"])
    if (entry[name]) values[name] = move(entry[name]);
  const angle = angleName(entry);
  if (angle && degrees) values[angle] = wholeDegrees(entry[angle] + degrees);
  return values;
}

/** Each has a `role`, a floor point `at`, and `drag(to, snap)`. A corner has a `label` and `without()` too. */
export function handlesOf(entry) {
  if (!anchors(entry).length) return [];
  if (entry.polygon) return outlineHandles(entry.polygon);
  if (entry.start) {
    return ["start", "end"].map((end) => ({
      role: "end",
      at: entry[end],
      drag: (to) => ({ [end]: rounded(to) }),
    }));
  }
  const [centre] = anchors(entry);
  const angle = angleName(entry);
  const handles = entry.size ? cornerHandles(entry) : [];
  if (entry.radius) {
    const drag = (to) => ({ radius: Math.max(0.02, centimetres(distance(centre, to))) });
    handles.push({ role: "size", at: plus(centre, [entry.radius, 0]), drag });
  }
  if (entry.width) {
    const drag = (to) => ({ width: Math.max(SMALLEST, centimetres(distance(centre, to) * Math.SQRT2)) });
    handles.push({
      role: "size",
      at: plus(centre, turned([-entry.width / 2, entry.width / 2], entry[angle])),
      drag,
    });
  }
  if (angle) {
    const reach = (entry.size?.[angle === "yaw_deg" ? 0 : 1] ?? entry.width ?? 1) / 2 + 0.3;
    const drag = (to, snap) => ({ [angle]: wholeDegrees(bearing(centre, to), snap ? 15 : 1) });
    handles.push({ role: "turn", at: plus(centre, turned([reach, 0], entry[angle])), drag });
  }
  return handles;
}

function outlineHandles(polygon) {
  return polygon.flatMap((corner, index) => [
    {
      role: "split",
      at: midpoint(corner, polygon[(index + 1) % polygon.length]),
      drag: (to) => ({ polygon: polygon.toSpliced(index + 1, 0, rounded(to)) }),
    },
    {
      role: "corner",
      label: `${index + 1}`,
      at: corner,
      drag: (to) => ({ polygon: polygon.with(index, rounded(to)) }),
      without: () => ({ polygon: polygon.toSpliced(index, 1) }),
    },
  ]);
}

function cornerHandles(entry) {
  return [
    [1, 1],
    [-1, 1],
    [-1, -1],
    [1, -1],
  ].map(([along, across]) => {
    const offset = turned([(along * entry.size[0]) / 2, (across * entry.size[1]) / 2], lengthAngle(entry));
    const drag = (to) => spanning(entry, minus(entry.center, offset), to);
    return { role: "size", at: plus(entry.center, offset), drag };
  });
}

/** The rectangle with these opposite corners, at the entry's angle. */
function spanning(entry, from, to) {
  const size = turned(minus(to, from), -lengthAngle(entry)).map((side) => Math.max(SMALLEST, Math.abs(side)));
  return { center: rounded(midpoint(from, to)), size: rounded(size) };
}

/** What dragging on from the press that placed an entry does to it. */
export function drawnOut(entry, from, to, snap, tables) {
  if (entry.size && "facing_deg" in entry) return benchBetween(entry, from, to, tables);
  return entry.size
    ? spanning(entry, from, to)
    : (handlesOf(entry).at(-1)?.drag(to, snap) ?? { position: rounded(to) });
}

/** A bench's length is its longer side, and it faces the nearest table. */
function benchBetween(entry, from, to, tables) {
  const [across, along] = minus(to, from).map(Math.abs);
  const axis = across >= along ? 1 : 0;
  const middle = midpoint(from, to);
  const [table] = tables.toSorted((a, b) => distance(a.center, middle) - distance(b.center, middle));
  const facing_deg = 90 * axis + (table && table.center[axis] < middle[axis] ? 180 : 0);
  const { center, size } = spanning({ facing_deg }, from, to);
  // A stroke along the bench says nothing of its depth.
  return { center, facing_deg, size: [size[0], size[1] < SHALLOWEST_BENCH ? entry.size[1] : size[1]] };
}

/** The nearest table within a seat's reach of `point`: its `index`, and the way to face it. */
export function tableAt(tables, point) {
  const near = tables.map(({ center, size, yaw_deg = 0 }, index) => {
    const local = turned(minus(point, center), -yaw_deg);
    const gaps = local.map((offset, axis) => Math.abs(offset) - size[axis] / 2);
    const facing = gaps[0] > gaps[1] ? (local[0] > 0 ? 180 : 0) : local[1] > 0 ? 270 : 90;
    return { index, gap: Math.max(...gaps), facing: wholeDegrees(yaw_deg + facing) };
  });
  return near.filter(({ gap }) => gap <= SEAT_REACH).sort((a, b) => a.gap - b.gap)[0];
}
