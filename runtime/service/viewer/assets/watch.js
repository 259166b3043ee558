// One debate, followed as it runs. All that is shown comes from the server, so a reload is safe.
import { Debate } from "../../../workspace/report/assets/debate.js";
import { fill, h } from "../../../workspace/report/assets/dom.js";
import { titled } from "../../../workspace/report/assets/format.js";
import { debateShell } from "../../../workspace/report/assets/shell.js";
import { draftStrip } from "./drafts.js";
import { followUps } from "./follow-ups.js";
import { attempt, button, Entries, problemLine } from "./forms.js";
import { gateForm, unsentAnswers } from "./gate.js";
import { deleteDebate } from "./listing.js";
import { ask, download, pause, send } from "./server.js";

const UNDER_WAY_MS = 400;
const AT_REST_MS = 3000;
const UNDER_WAY = ["queued", "running"];
const RESUMABLE = ["paused", "failed", "cancelled"];

const standing = ({ status, gate, cause }) => `${status} ${gate?.id} ${cause}`;

/** Returns what to call when the address changes within this debate. */
export async function watchPage(page, signal, id) {
  const path = `debates/${encodeURIComponent(id)}`;
  const debate = new Debate(`debates/${id}/`);
  async function load() {
    const { view, ...more } = await ask(`page/${path}?after=${debate.seq}`, { signal });
    Object.assign(debate.absorb(view), more);
  }
  await load();

  const [stopped, actions, kept, next] = [h("div"), h("div.actions"), h("div"), h("div")];
  const [problem, trouble] = [problemLine(), problemLine()];
  const [drafts, unsent] = [draftStrip(debate), new Entries(`${id}/unsent`)];
  const extra = [trouble, stopped, actions, problem, kept, next, drafts.node];
  const shell = debateShell(debate, { extra });
  let [drawn, wake, latest] = ["", () => {}, Promise.resolve()];

  /** Loads never overlap, since each asks for what came after the last. */
  function refresh() {
    const done = latest.then(load).then(() => {
      controls();
      shell.update();
    });
    latest = done.catch(() => {});
    return done;
  }

  async function order(verb, body = {}, accepted = () => {}) {
    try {
      await send(`v1/${path}/${verb}`, { body });
      accepted();
      await refresh();
    } finally {
      wake();
    }
  }

  function controls() {
    const { gate, question, status } = debate.result;
    document.title = `${gate ? "Waiting for you: " : ""}${question.slice(0, 200)}`;
    const notices = unsentAnswers(debate, unsent);
    if (notices.length !== kept.children.length)
      fill(kept, notices).lastChild?.scrollIntoView({ block: "nearest" });
    if (drawn === standing(debate.result)) return;
    drawn = standing(debate.result);
    const act = (text, work) => button(text, () => attempt(actions, problem, work));
    const answer = (body, accepted) => order("gate", body, accepted);
    const decided = debate.verdict && ["complete", "degraded"].includes(status);
    drafts.update();
    fill(stopped, !gate && debate.stop && stopNotice(debate.stop));
    fill(actions, actionsFor(debate.result, `v1/${path}`, act, order));
    fill(next, gate ? gateForm(debate, unsent, answer) : decided && followUps(debate, signal));
  }

  /** A stream would hold one of the six connections that a browser gives all of its tabs. */
  async function poll() {
    const now = await ask(`page/${path}/progress?after=${debate.seq}`, { signal });
    if (now.moved || standing(now) !== drawn || now.turns !== debate.result.turns) await refresh();
    drafts.update(now.drafts);
    trouble.hidden = true;
  }

  async function follow() {
    // At rest too, since somebody else may answer or resume it.
    while (!signal.aborted && [...UNDER_WAY, ...RESUMABLE].includes(debate.result.status)) {
      const busy = UNDER_WAY.includes(debate.result.status) && trouble.hidden && !document.hidden;
      const woken = new Promise((done) => (wake = done));
      await Promise.race([pause(busy ? UNDER_WAY_MS : AT_REST_MS), woken]);
      try {
        await poll();
      } catch (error) {
        const deleted = error.status === 404;
        fill(trouble, deleted ? error.message : "The connection was lost. Trying again…");
        trouble.hidden = false;
        if (deleted) return;
      }
    }
  }

  controls();
  fill(page, shell.node);
  shell.navigate();
  follow();
  return shell.navigate;
}

const stopNotice = ({ label, reason, advice }) =>
  h("p.notice.warn", { role: "status" }, h("b", `${titled(label)}. `), `${reason} ${advice}`);

function actionsFor({ id, question, status, cause, gate, files, parent }, path, act, order) {
  const budget = h("input", {
    type: "number",
    min: 0,
    step: "any",
    placeholder: "New budget, $",
    "aria-label": "New budget in US dollars",
  });
  function resume() {
    if (cause === "budget" && !budget.value) throw new Error("Give the new budget first.");
    return order("resume", budget.value ? { budget: Number(budget.value) } : {});
  }
  async function remove() {
    if (await deleteDebate(id, question)) location.hash = "";
  }
  const resumable = RESUMABLE.includes(status) && !gate && cause !== "host";
  return [
    parent && h("a", { href: `#debates/${parent.id}/verdict` }, "Back to the earlier debate"),
    resumable && [cause === "budget" && budget, act("Resume", resume)],
    [...UNDER_WAY, "paused"].includes(status) && act("Cancel", () => order("cancel")),
    files.length > 0 && [
      act("Download the workspace", () => download(`${path}/workspace.zip`, `${id}.zip`)),
      act("Download the report", () => download(`${path}/files/report.html`, `${id}.html`)),
      act("Delete", remove),
    ],
  ];
}
