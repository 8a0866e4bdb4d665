// The floor from above, in metres, turned so that the first camera looks up the page.

import { svg } from "./dom.js";

const MARGIN = 0.04; // of the floor's longer side

/** Draws the room, and returns a function that shows a floor's state on it. */
export function drawMap(root, plan) {
  const cameras = Object.entries(plan.cameras);
  const turn = 90 - Math.round((cameras[0]?.[1].heading_deg ?? 90) / 90) * 90;
  const [cos, sin] = [Math.cos((turn * Math.PI) / 180), Math.sin((turn * Math.PI) / 180)];
  const onPage = ([x, y]) => [x * cos - y * sin, -(x * sin + y * cos)];
  const placed = (point, degrees = 0) => ({
    transform: `translate(${onPage(point)}) rotate(${-degrees - turn})`,
  });
  const polygon = (corners, attributes) =>
    svg("polygon", { points: corners.map(onPage).join(" "), ...attributes });
  const block = (kind, [width, height], place) =>
    svg("rect", { class: kind, x: -width / 2, y: -height / 2, width, height, rx: 0.09, ...place });
  const segment = ({ start, end }, attributes) =>
    svg("path", { d: `M${onPage(start)} ${onPage(end)}`, ...attributes });

  const landmarks = [...plan.outline, ...cameras.map(([, camera]) => camera.position)];
  const corners = (
    landmarks.length
      ? landmarks
      : [
          [0, 0],
          [4, 3],
        ]
  ).map(onPage);
  const [[left, right], [top, bottom]] = [0, 1].map((axis) =>
    [Math.min, Math.max].map((extreme) => extreme(...corners.map((corner) => corner[axis]))),
  );
  const span = Math.max(right - left, bottom - top, 1);
  const [margin, unit] = [MARGIN * span, span / 38];
  const view = [left - margin, top - margin, right - left + 2 * margin, bottom - top + 2 * margin];
  root.setAttribute("viewBox", view.join(" "));
  // Browsers set very small type badly, so text is laid out large and scaled down.
  const label = (text, [x, y], kind = "") =>
    svg("text", { class: kind, transform: `translate(${x} ${y}) scale(${unit / 16})` }, text);

  const obstacle = (each) =>
    ({
      box: () => block("obstacle", each.size, placed(each.center, each.yaw_deg)),
      cylinder: () => svg("circle", { class: "obstacle", r: each.radius, ...placed(each.center) }),
      wall: () => segment(each, { class: "wall", "stroke-width": each.thickness }),
    })[each.shape]?.();
  const sideLabels = (line) => {
    const [[x0, y0], [x1, y1]] = [line.start, line.end];
    const reach = (1.5 * unit) / Math.hypot(x1 - x0, y1 - y0);
    const beside = (way) =>
      onPage([(x0 + x1) / 2 - way * reach * (y1 - y0), (y0 + y1) / 2 + way * reach * (x1 - x0)]);
    return [label(line.left, beside(1), "side"), label(line.right, beside(-1), "side")];
  };
  const zoneLabel = (zone) => {
    const middles = zone.polygon.map(([x, y], index) => {
      const [x0, y0] = zone.polygon.at(index - 1);
      return onPage([(x0 + x) / 2, (y0 + y) / 2]);
    });
    return label(
      zone.id,
      middles.reduce((a, b) => (b[1] > a[1] ? b : a)),
      "zone-name",
    );
  };
  const lens = ([name, camera]) =>
    svg(
      "g",
      { class: "camera", ...placed(camera.position, camera.heading_deg) },
      svg("path", {
        d: "M-1.1 -0.5h1.2v0.3l0.7 -0.35v1.1l-0.7 -0.35v0.3h-1.2z",
        transform: `scale(${unit})`,
      }),
      svg("title", {}, name),
    );
  const hatch = (id, pitch) =>
    svg(
      "pattern",
      { id, width: pitch, height: pitch, patternUnits: "userSpaceOnUse", patternTransform: "rotate(45)" },
      svg("rect", { width: pitch / 3.5, height: pitch }),
    );

  const ground = polygon(plan.outline);
  const zones = plan.zones.map((zone) => [zone, polygon(zone.polygon)]);
  const seats = plan.seats.map((seat) => {
    const side = 0.92 * Math.min(seat.width, 0.5);
    const shape = block("", [side, side], placed(seat.position, seat.facing_deg));
    shape.append(svg("title", {}, seat.id));
    return [seat, shape];
  });
  const crowd = svg("g");
  root.replaceChildren(
    svg("defs", {}, hatch("coarse", unit), hatch("fine", 0.12)),
    ground,
    ...zones.map(([, shape]) => shape),
    ...plan.obstacles.map(obstacle).filter(Boolean),
    ...plan.benches.map((bench) => block("bench", bench.size, placed(bench.center, bench.facing_deg + 90))),
    ...seats.map(([, shape]) => shape),
    ...plan.tables.map((table) => block("table", table.size, placed(table.center, table.yaw_deg))),
    ...plan.tables.map((table) => label(table.id, onPage(table.center))),
    ...plan.zones.map(zoneLabel),
    ...plan.lines.flatMap((line) => [segment(line, { class: "line" }), ...sideLabels(line)]),
    ...cameras.map(lens),
    crowd,
  );

  // A track keeps its dot, which then glides from place to place.
  const dots = new Map();
  return (floor) => {
    ground.setAttribute("class", floor.count === null ? "ground unseen" : "ground");
    for (const [zone, shape] of zones) {
      const count = floor.zones[zone.id] ?? null;
      shape.setAttribute(
        "class",
        `zone ${count === null ? "unseen" : count > (zone.capacity ?? count) ? "over" : ""}`,
      );
    }
    for (const [seat, shape] of seats)
      shape.setAttribute(
        "class",
        `seat ${{ true: "taken", false: "free" }[floor.seats[seat.id]] ?? "unseen"}`,
      );
    const people = new Map(floor.people.filter((each) => each.position).map((each) => [each.track, each]));
    for (const [track, dot] of dots) if (!people.has(track) && dots.delete(track)) dot.remove();
    for (const [track, person] of people) {
      if (!dots.has(track)) dots.set(track, crowd.appendChild(svg("circle")));
      const dot = dots.get(track);
      const at = plan.seats.find((seat) => seat.id === person.seat)?.position ?? person.position;
      dot.setAttribute("class", `person ${person.posture}`);
      dot.setAttribute("r", Math.max(person.seat ? 0.13 : 0.19, 0.4 * unit));
      dot.style.translate = onPage(at)
        .map((metres) => `${metres}px`)
        .join(" ");
    }
  };
}
