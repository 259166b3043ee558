// The frame around a debate's views: the question, the alerts and the tabs.
import { callsView } from "./calls.js";
import { badge, h, redraw } from "./dom.js";
import { evidenceView, flagNotice } from "./evidence.js";
import { exchangesView } from "./exchanges.js";
import { moment, statusTone, titled } from "./format.js";
import { messageView } from "./message.js";
import { sequenceView } from "./sequence.js";
import { transcriptView } from "./transcript.js";
import { verdictView } from "./verdict.js";

/** A view gives nodes, to be drawn afresh on each change, or `{node, update}` to keep its state. */
const TABS = {
  verdict: verdictView,
  exchanges: exchangesView,
  transcript: transcriptView,
  evidence: evidenceView,
  sequence: sequenceView,
  calls: callsView,
};
const VIEWS = new Map(Object.entries({ ...TABS, message: messageView }));
const TITLE_LENGTH = 220;

/** The page's address after the `#`. */
export function address() {
  try {
    return decodeURIComponent(location.hash.slice(1));
  } catch {
    return "";
  }
}

export function themeButton() {
  const root = document.documentElement;
  const flip = () => {
    const dark = matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme =
      (root.dataset.theme ?? (dark ? "dark" : "light")) === "dark" ? "light" : "dark";
  };
  const label = "Switch between light and dark";
  return h("button.theme", { type: "button", title: label, "aria-label": label, onclick: flip });
}

/** `extra` stands between the alerts and the tabs. `unfinished` is the notice for a run with no end. */
export function debateShell(debate, { extra, unfinished } = {}) {
  const [header, tabs, main] = [
    h("header.question"),
    h("nav.tabs", { "aria-label": "Views" }),
    h("main"),
  ];
  let [name, key, view] = [];

  function frame() {
    redraw(header, heading(debate, unfinished));
    const current = name === "message" ? "transcript" : name;
    const tab = (each) =>
      h("a", { href: debate.link(each), "aria-current": each === current && "page" }, titled(each));
    redraw(tabs, Object.keys(TABS).map(tab));
  }

  function draw() {
    view = VIEWS.get(name)(debate, key);
    redraw(main, view.node ?? view);
  }

  /** Show the view that the address names. */
  function navigate() {
    const [first, ...rest] = address().slice(debate.base.length).split("/");
    [name, key] = [VIEWS.has(first) ? first : "verdict", rest.join("/")];
    frame();
    draw();
    const chosen = main.querySelector("[data-chosen] .pair");
    if (chosen) chosen.scrollIntoView({ block: "nearest" });
    else if (main.getBoundingClientRect().top < 0) main.scrollIntoView();
  }

  function update() {
    frame();
    view.update ? view.update() : draw();
  }

  return { node: h("div.debate", header, extra, tabs, main), navigate, update };
}

function heading(debate, unfinished) {
  const { protocol, mode, status, question, flags } = debate.result;
  const stalled = unfinished && status === "running";
  // On the live page, a debate that is under way or asks its user is no cause for alarm.
  const going = !unfinished && (debate.result.gate || status === "running" || status === "queued");
  const alerts = flags.filter((flag) => flag.alert && !(going && flag.kind === "incomplete"));
  return [
    h(
      "p.eyebrow",
      stalled ? badge("unfinished", "warn") : badge(status, statusTone(status)),
      [titled(protocol), mode, moment(debate.started)].filter(Boolean).join(" · "),
    ),
    h(question.length > TITLE_LENGTH ? "h1.long" : "h1", { dir: "auto" }, question),
    stalled && h("p.notice.warn", unfinished),
    alerts.map((flag) => flagNotice(debate, flag)),
  ];
}
