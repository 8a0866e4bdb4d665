// Points on the floor are [x, y] in metres. Angles are degrees, counter-clockwise from +X.

export const plus = (a, b) => [a[0] + b[0], a[1] + b[1]];
export const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
export const midpoint = (a, b) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
export const mean = (points) => points.reduce(plus).map((sum) => sum / points.length);
export const distance = (a, b) => Math.hypot(...minus(a, b));
export const bearing = (from, to) => (Math.atan2(to[1] - from[1], to[0] - from[0]) * 180) / Math.PI;

export function turned([x, y], degrees) {
  const [cos, sin] = [Math.cos((degrees * Math.PI) / 180), Math.sin((degrees * Math.PI) / 180)];
  return [x * cos - y * sin, x * sin + y * cos];
}

// What the mouse gives is rounded, so that the file stays fit to read.
export const centimetres = (metres) => Math.round(metres * 100) / 100;
export const rounded = (point) => point.map(centimetres);
export const wholeDegrees = (degrees, step = 1) => (((Math.round(degrees / step) * step) % 360) + 360) % 360;
