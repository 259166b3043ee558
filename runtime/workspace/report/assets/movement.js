// How each seat's position moved.
import { aside, badge, h, section } from "./dom.js";
import { debaters, seatColour, seatName } from "./seats.js";

export function movementSection(debate) {
  const paths = debaters(debate).map((seat) => [seat, stopsOf(debate, seat)]);
  if (!paths.some(([, stops]) => stops.length > 1)) return null;
  const line = ([seat, stops]) =>
    h(
      "div.journey",
      { "--seat": seatColour(debate, seat.name) },
      h("div", seatName(debate, seat.name), " ", seat.dropped && badge("left", "warn")),
      h("ol", stops),
    );
  const told = !debate.turns.some((turn) => turn.position != null);
  return section(
    "How the positions moved",
    told && aside("As summed up after the debate. Each label leads to the seat's own words."),
    paths.map(line),
  );
}

function stopsOf(debate, seat) {
  const turns = debate.turns.filter((turn) => turn.sender === seat.name);
  const stop = (turn, when, position, ...notes) => {
    const label = turn ? h("a", { href: debate.link("message", turn.key) }, when) : when;
    return h("li", h("div.quiet", label), h("div", { dir: "auto" }, position), notes);
  };
  const typed = turns.filter((turn) => turn.position != null);
  if (!typed.length) {
    if (!seat.began && !seat.ended) return [];
    return [stop(turns[0], "Began", seat.began), stop(turns.at(-1), "Ended", seat.ended)];
  }
  const moves = new Map(debate.result.movement.map((move) => [move.turn, move]));
  return typed.flatMap((turn, index) => {
    const [move, when] = [moves.get(turn.key), debate.stepTitle(turn.step)];
    if (move?.evidence) {
      return stop(turn, when, turn.position, badge("moved", "live"), aside(move.evidence));
    }
    if (move) return stop(turn, when, turn.position, badge("moved with no new evidence", "warn"));
    if (index === 0) return stop(turn, when, turn.position);
    return index === typed.length - 1 ? stop(turn, when, turn.position, badge("held")) : [];
  });
}
