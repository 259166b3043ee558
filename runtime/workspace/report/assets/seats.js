// A seat looks the same in every view.
import { h } from "./dom.js";

const SEAT_COLOURS = 8;

export function seatColour(debate, name) {
  const seat = debate.seats.get(name);
  return seat?.role === "debater" ? `var(--seat-${seat.index % SEAT_COLOURS})` : "var(--quiet)";
}

export const seatName = (debate, name) =>
  h("span.seat", { "--seat": seatColour(debate, name) }, debate.title(name));

export const debaters = (debate) =>
  [...debate.seats.values()].filter((seat) => seat.role === "debater");
