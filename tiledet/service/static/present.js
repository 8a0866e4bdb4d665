// The figures, the cameras and their health. Null is unknown, and never shown as nobody.

import { byId, html } from "./dom.js";

const SEEING = ["online", "blocked", "misaligned"];

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([name, value]) => [name, change(value)]));

/** What is left of the last state while the service is out of reach. */
export function unknownState(state) {
  return {
    ...state,
    isLost: true,
    cameras: mapValues(state.cameras, () => ({ status: "unknown" })),
    floors: mapValues(state.floors, (floor) => ({
      ...floor,
      count: null,
      people: [],
      seats: mapValues(floor.seats, () => null),
      zones: mapValues(floor.zones, () => null),
      today: mapValues(floor.today, () => ({ left: null, right: null })),
    })),
  };
}

export function showFigures(floor, plan) {
  const seats = Object.values(floor.seats);
  const unseen = seats.filter((taken) => taken === null).length;
  const free = unseen === seats.length ? null : seats.filter((taken) => taken === false).length;
  const figures = [headCount("People now", floor.count, plan.capacity)];
  if (floor.count === null && floor.people.length)
    figures[0].lastChild.textContent = `${floor.people.length} or more`;
  if (seats.length)
    figures.push(figure("Free seats", free, unseen ? `${unseen} unknown` : `of ${seats.length}`, "good"));
  for (const [line, sides] of Object.entries(floor.sides))
    for (const way of ["left", "right"])
      figures.push(figure(`${sides[way]} today`, floor.today[line][way], line));
  for (const zone of plan.zones)
    figures.push(headCount(zone.id, floor.zones[zone.id] ?? null, zone.capacity));
  const old = [...byId("figures").children];
  if (figures.length !== old.length || figures.some((each, index) => !each.isEqualNode(old[index])))
    byId("figures").replaceChildren(...figures);
}

function headCount(name, count, capacity) {
  if (capacity === null) return figure(name, count);
  return count > capacity
    ? figure(name, count, `over ${capacity}`, "over")
    : figure(name, count, `max. ${capacity}`);
}

function figure(name, value, note = "", look = "") {
  return html(
    "p",
    { className: `figure ${value === null ? "unknown" : look}` },
    html("span", { title: name }, name),
    html("b", {}, value?.toLocaleString() ?? "?"),
    html("small", {}, value === null ? "unknown" : note),
  );
}

export function showCameras(names) {
  const view = (name) =>
    html(
      "figure",
      { title: name },
      html("div", { className: "picture" }, html("img", { className: "live", alt: name }), html("p")),
      html("figcaption", {}, name, html("span", { className: "health" })),
    );
  byId("cameras").replaceChildren(...names.map(view));
}

export function showHealth(state) {
  for (const view of byId("cameras").children) {
    const { status, reason } = state.cameras[view.title];
    view.className = SEEING.includes(status) ? "seeing" : "";
    view.querySelector("p").textContent = reason ?? "";
    show(view.querySelector(".health"), status, status === "online");
  }
  const cameras = Object.entries(state.cameras);
  const ailing = cameras.filter(([, { status }]) => status !== "online");
  const summary =
    ailing.length === 1 ? `${ailing[0][0]} ${ailing[0][1].status}` : `${ailing.length} cameras not online`;
  show(byId("status"), state.isLost ? "No connection" : ailing.length ? summary : "Live", !ailing.length);
  byId("clock").textContent = state.isLost ? "" : state.clock.slice(11, 16);
  const problems = state.isLost
    ? [`The service has not answered since ${state.clock.slice(11, 16)}.`]
    : [
        state.store.problem && `Counts cannot be saved: ${state.store.problem}`,
        ...cameras.map(([name, { problem }]) => problem && `${name}: ${problem}`),
      ];
  show(byId("problems"), problems.filter(Boolean).join("\n"), false);
}

// A screen reader would repeat a status that is set again.
function show(element, text, isWell) {
  if (element.textContent !== text) element.textContent = text;
  element.classList.toggle("well", isWell);
}
