// The frame around a debate's views: the question, the alerts and the tabs.
import { callsView } from "./calls.js";
import { badge, h, redraw } from "./dom.js";
import { evidenceView, flagNotice } from "./evidence.js";
import { exchangesView } from "./exchanges.js";
import { counted, moment, money, statusTone, titled } from "./format.js";
import { messageView } from "./message.js";
import { sequenceView } from "./sequence.js";
import { figureView, passageView, sourceView } from "./source.js";
import { transcriptView } from "./transcript.js";
import { verdictView } from "./verdict.js";
import { whyView } from "./why.js";

/** A view gives nodes, to be drawn afresh on each change, or `{node, update}` to keep its state. */
const TABS = {
  verdict: verdictView,
  exchanges: exchangesView,
  transcript: transcriptView,
  evidence: evidenceView,
  sequence: sequenceView,
  calls: callsView,
};
/** The views that open from a link, each with the tab that it belongs to. */
const DETAILS = {
  message: [messageView, "transcript"],
  why: [whyView, "exchanges"],
  passage: [passageView, "evidence"],
  figure: [figureView, "evidence"],
  source: [sourceView, "evidence"],
};
/** A shared page holds nothing to draw these from. */
const PRIVATE_TABS = ["sequence", "calls"];
const THEME_KEY = "moot-theme";
const TITLE_LENGTH = 220;

/** The page's address after the `#`, and before any `?`. */
export function address() {
  try {
    return decodeURIComponent(location.hash.slice(1).split("?")[0]);
  } catch {
    return "";
  }
}

/** A browser may deny a page its storage, and the theme then lasts until a reload. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

// Each entry of the history keeps its place, since a view is drawn too late for the browser's own.
history.scrollRestoration = "manual";
for (const event of ["click", "scrollend"]) {
  addEventListener(event, () => history.replaceState({ top: scrollY }, ""), true);
}

export function themeButton() {
  const root = document.documentElement;
  const kept = stored((storage) => storage.getItem(THEME_KEY));
  if (kept) root.dataset.theme = kept;
  const flip = () => {
    const dark = matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme =
      (root.dataset.theme ?? (dark ? "dark" : "light")) === "dark" ? "light" : "dark";
    stored((storage) => storage.setItem(THEME_KEY, root.dataset.theme));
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
  const names = Object.keys(TABS).filter((tab) => !(debate.shared && PRIVATE_TABS.includes(tab)));
  let [name, key, view] = [];

  function frame() {
    redraw(header, heading(debate, unfinished));
    const current = DETAILS[name]?.[1] ?? name;
    const tab = (each) =>
      h("a", { href: debate.link(each), "aria-current": each === current && "page" }, titled(each));
    redraw(tabs, names.map(tab));
  }

  function draw() {
    view = (TABS[name] ?? DETAILS[name][0])(debate, key);
    redraw(main, view.node ?? view);
  }

  /** Show the view that the address names. */
  function navigate() {
    const [first, ...rest] = address().slice(debate.base.length).split("/");
    const known = names.includes(first) || Object.hasOwn(DETAILS, first);
    [name, key] = [known ? first : "verdict", rest.join("/")];
    frame();
    draw();
    const [sheet, cited] = [".sheet-of-source", "mark"].map((each) => main.querySelector(each));
    if (sheet && cited) sheet.scrollTop = cited.offsetTop - sheet.clientHeight / 3;
    const chosen = main.querySelector("[data-chosen] .pair");
    if (history.state?.top != null) returnTo(history.state.top);
    else if (chosen) chosen.scrollIntoView({ block: "nearest" });
    else if (cited || main.getBoundingClientRect().top < 0) main.scrollIntoView();
  }

  function returnTo(top) {
    if (document.documentElement.scrollHeight < top + innerHeight) {
      for (const more of main.querySelectorAll("button.more")) more.click();
    }
    scrollTo(0, top);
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
      stalled
        ? badge(debate.damage ? "damaged" : "unfinished", debate.damage ? "bad" : "warn")
        : badge(status, statusTone(status)),
      [titled(protocol), mode, moment(debate.started)].filter(Boolean).join(" · "),
    ),
    h(question.length > TITLE_LENGTH ? "h1.long" : "h1", { dir: "auto" }, question),
    debate.result.parent && lineage(debate),
    debate.damage ? h("p.notice.bad", debate.damage) : stalled && h("p.notice.warn", unfinished),
    alerts.map((flag) => flagNotice(debate, flag)),
  ];
}

/** Where a fork or a follow-up came from, what was changed, and what was reused. */
function lineage(debate) {
  const { id, kind, at, changes, reused_turns: turns, reused_cost: cost } = debate.result.parent;
  const origin = {
    fork: `A fork of ${id}, cut at “${debate.phaseTitle(at)}”.`,
    ask: `A question about ${id}.`,
    revisit: `A revisit of ${id}.`,
  }[kind];
  const paid = cost ? `, which had cost ${money(cost)}` : "";
  return h(
    "div.notice.live.lineage",
    h("p", h("b", origin), ` It reuses ${counted(turns, "turn")}${paid}.`),
    changes.map((change) => h("p", { dir: "auto" }, change)),
  );
}
