// The actors as a sequence diagram, with a slider that replays it.
import { aside, fill, h } from "./dom.js";
import { duration, figure } from "./format.js";
import { gateOutcome, messageCard } from "./message.js";
import { debaters, seatColour, seatName } from "./seats.js";

/** No seat has this name, since theirs are in lower case. */
const USER_LANE = "User";
const REPLAY_STEP_MS = 700;

export function sequenceView(debate, key) {
  const slider = h("input", {
    type: "range",
    min: 0,
    "aria-label": "Replay",
    oninput: () => go(+slider.value),
  });
  const play = h("button", { type: "button", onclick: () => replay(!timer) }, "Play");
  const place = h("output.quiet");
  const diagram = h("div.diagram");
  const detail = h("div.detail");
  let stops = [];
  let current = null;
  let timer = 0;
  let settling = 0;

  function select(index) {
    const { row, node } = stops[index];
    diagram.querySelector(".current")?.classList.remove("current");
    node.classList.add("current");
    slider.value = index;
    const elapsed = duration(row.at - debate.rows[0].at);
    place.textContent = `${figure(index + 1)} of ${figure(stops.length)} · ${elapsed}`;
    slider.setAttribute("aria-valuetext", `${index + 1} of ${stops.length}: ${node.title}`);
    if (current !== row)
      fill(detail, messageCard(debate, debate.messages.get(row.key), { seen: true }));
    current = row;
  }

  function go(index) {
    select(index);
    reveal();
    // Browsers limit how often the address may change, and a dragged slider would pass that.
    const link = debate.link("sequence", current.key);
    clearTimeout(settling);
    settling = setTimeout(
      () => slider.isConnected && history.replaceState(history.state, "", link),
      200,
    );
  }

  function reveal() {
    const top = diagram.querySelector(".current")?.offsetTop - diagram.scrollTop;
    if (top < 80 || top > diagram.clientHeight - 60)
      diagram.scrollTop += top - diagram.clientHeight / 2;
  }

  function replay(playing) {
    clearInterval(timer);
    const last = () => +slider.value >= stops.length - 1;
    if (playing && last()) go(0);
    const next = () => (last() || !slider.isConnected ? replay(false) : go(+slider.value + 1));
    timer = playing && setInterval(next, REPLAY_STEP_MS);
    play.textContent = playing ? "Pause" : "Play";
  }

  function update() {
    const scrolled = diagram.scrollTop;
    stops = drawDiagram(debate, diagram, go);
    diagram.scrollTop = scrolled;
    slider.max = stops.length - 1;
    play.disabled = slider.disabled = !stops.length;
    if (!stops.length) return fill(detail, aside("No message has been sent."));
    const wanted = current
      ? ({ row }) => row === current
      : ({ row }) => (key ? row.key === key : row.kind === "turn");
    select(Math.max(stops.findIndex(wanted), 0));
  }

  update();
  requestAnimationFrame(reveal);
  return {
    node: h("div", h("div.replay", play, slider, place), h("div.sequence", diagram, detail)),
    update,
  };
}

/** Returns the messages drawn, each with its node. */
function drawDiagram(debate, diagram, choose) {
  const actors = debate.rows.flatMap((row) => {
    if (row.type === "message")
      return [row.sender, row.recipient].filter((s) => debate.seats.has(s));
    return row.type === "gate_opened" ? USER_LANE : row.actor;
  });
  const active = new Set(actors);
  const lanes = [...new Set([USER_LANE, "lead", ...debate.seats.keys(), ...actors])].filter(
    (name) => name && active.has(name),
  );
  const lane = (name) => lanes.indexOf(name);
  const [lines, stops, lives, alive] = [[], [], [], new Map()];
  // A host run hides its actors' comings and goings, so theirs span their messages.
  const inferred = new Map();
  const live = (name, [start, end]) =>
    lives.push(
      h("div.life", {
        "--lane": lane(name),
        "--start": start,
        "--end": end,
        "--seat": seatColour(debate, name),
      }),
    );

  function arrow(row, from, targets, label) {
    const index = stops.length;
    const shafts = targets.map((to) => {
      const [left, right] = [lane(from), lane(to)].sort((a, b) => a - b);
      const way = from === to ? "self" : lane(to) < lane(from) ? "left" : "right";
      return h(`span.arrow.${way}`, { "--lane": left, "--span": right - left });
    });
    const centre = (lane(from) + lane(targets.at(-1) ?? from)) / 2;
    const title = `${label}, ${debate.title(from)} to ${targets.map((to) => debate.title(to)).join(", ")}`;
    const attributes = { title, "--seat": seatColour(debate, from), onclick: () => choose(index) };
    const node = h(
      `div.line.${row.kind ?? "asked"}`,
      attributes,
      shafts,
      h(targets[0] === from ? "span.label.beside" : "span.label", { "--lane": centre }, label),
    );
    stops.push({ row, node });
    lines.push(node);
  }

  const remark = (kind, text) => lines.push(h(`div.line.${kind}`, h("span", text)));
  for (const row of debate.rows) {
    switch (row.type) {
      case "phase_started":
        remark("band", debate.stepTitle(row.step) + (row.skipped ? " (skipped)" : ""));
        break;
      case "message": {
        for (const name of [row.sender, row.recipient]) {
          if (lane(name) < 0 || alive.has(name)) continue;
          inferred.set(name, [inferred.get(name)?.[0] ?? lines.length, lines.length + 1]);
        }
        const everyone = debaters(debate)
          .map(({ name }) => name)
          .filter((name) => name !== row.sender && (alive.has(name) || inferred.has(name)));
        arrow(
          row,
          row.sender,
          lane(row.recipient) < 0 ? ["lead", ...everyone] : [row.recipient],
          row.kind === "turn" ? row.phase : row.kind,
        );
        break;
      }
      case "gate_opened":
        arrow(row, "lead", [USER_LANE], "gate");
        break;
      case "gate":
        arrow(row, USER_LANE, ["lead"], row.automatic ? "default" : gateOutcome({ answer: row }));
        break;
      case "actor_started":
        if (row.restarts) remark("remark", `${debate.title(row.actor)} was restarted`);
        if (alive.has(row.actor)) live(row.actor, [alive.get(row.actor), lines.length]);
        alive.set(row.actor, lines.length);
        break;
      case "actor_stopped":
        if (alive.has(row.actor)) live(row.actor, [alive.get(row.actor), lines.length]);
        alive.delete(row.actor);
        break;
      case "seat_dropped":
        remark("remark", `${debate.title(row.seat)} left. ${row.reason}`);
        break;
      case "dead_letter":
        remark(
          "remark",
          `${row.about} did not reach ${debate.title(row.recipient)}: ${row.reason}`,
        );
        break;
      case "concluded":
        remark("band", `Run ${row.status}`);
        break;
      case "run_resumed":
        remark("band", "Run resumed");
    }
  }
  for (const [name, start] of alive) live(name, [start, lines.length]);
  for (const [name, span] of inferred) live(name, span);
  const heads = h(
    "div.lanes",
    lanes.map((name) => h("div", { title: debate.title(name) }, seatName(debate, name))),
  );
  fill(diagram, h("div.sheet", { "--lanes": lanes.length }, heads, h("div.lines", lives, lines)));
  return stops;
}
