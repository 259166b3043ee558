// One debate, followed as it runs. All that is shown comes from the server, so a reload is safe.
import { Debate } from "../../../workspace/report/assets/debate.js";
import { fill, h } from "../../../workspace/report/assets/dom.js";
import { debateShell } from "../../../workspace/report/assets/shell.js";
import { draftStrip } from "./drafts.js";
import { attempt, button, problemLine } from "./forms.js";
import { gateForm } from "./gate.js";
import { ask, download, pause, send, serverEvents } from "./server.js";

const REFRESH_MS = 400;
const AT_REST_MS = 3000;
const UNDER_WAY = ["queued", "running"];
const RESUMABLE = ["paused", "failed", "cancelled"];

/** Returns what to call when the address changes within this debate. */
export async function watchPage(page, signal, id) {
  const path = `v1/debates/${encodeURIComponent(id)}`;
  const debate = new Debate(`debates/${id}/`);
  const load = async () =>
    debate.absorb(
      await ask(`page/debates/${encodeURIComponent(id)}?after=${debate.seq}`, { signal }),
    );
  await load();

  const [actions, asking, problem, trouble] = [
    h("div.actions"),
    h("div"),
    problemLine(),
    problemLine(),
  ];
  const drafts = draftStrip(debate);
  const shell = debateShell(debate, { extra: [trouble, actions, problem, asking, drafts.node] });
  let [drawn, queued, wake, latest] = ["", null, () => {}, Promise.resolve()];

  /** Loads never overlap, and however many events ask for one meanwhile, they share the next. */
  function refresh() {
    if (queued) return queued;
    queued = latest.then(async () => {
      queued = null;
      await load();
      controls();
      shell.update();
    });
    latest = queued.catch(() => {}).then(() => pause(REFRESH_MS));
    return queued;
  }

  async function order(verb, body = {}) {
    await send(`${path}/${verb}`, { body });
    await refresh();
    wake();
  }

  function controls() {
    const { status, gate, question } = debate.result;
    trouble.hidden = true;
    drafts.update();
    document.title = `${gate ? "Waiting for you: " : ""}${question.slice(0, 200)}`;
    const standing = `${status} ${gate?.id} ${debate.result.cause}`;
    if (drawn === standing) return;
    drawn = standing;
    const act = (text, work) => button(text, () => attempt(actions, problem, work));
    fill(actions, actionsFor(debate.result, path, act, order));
    fill(asking, gate && gateForm(debate, (answer) => order("gate", answer)));
  }

  async function listen() {
    if (!UNDER_WAY.includes(debate.result.status)) {
      // Somebody else may answer or resume it.
      await Promise.race([pause(AT_REST_MS), new Promise((done) => (wake = done))]);
      const { status, gate } = await ask(path, { signal });
      const same = status === debate.result.status && gate?.id === debate.result.gate?.id;
      return same && trouble.hidden ? null : refresh();
    }
    const stream = serverEvents(`${path}/events?after=${debate.seq}&drafts=true`, signal);
    for await (const [type, data] of stream) {
      if (type === "draft") drafts.write(data);
      else refresh().catch(() => {}); // The one below reports a lasting failure.
    }
    await refresh();
  }

  async function follow() {
    while (!signal.aborted && [...UNDER_WAY, ...RESUMABLE].includes(debate.result.status)) {
      try {
        await listen();
      } catch (error) {
        const deleted = error.status === 404;
        fill(trouble, deleted ? error.message : "The connection was lost. Trying again…").hidden =
          false;
        if (deleted) return;
        await pause(AT_REST_MS);
      }
    }
  }

  controls();
  fill(page, shell.node);
  shell.navigate();
  follow();
  return shell.navigate;
}

function actionsFor({ id, status, cause, gate, files }, path, act, order) {
  const budget = h("input", {
    type: "number",
    min: 0,
    step: "any",
    placeholder: "New budget, $",
    "aria-label": "New budget in US dollars",
  });
  const resume = () => order("resume", budget.value ? { budget: Number(budget.value) } : {});
  return [
    RESUMABLE.includes(status) && !gate && [cause === "budget" && budget, act("Resume", resume)],
    [...UNDER_WAY, "paused"].includes(status) && act("Cancel", () => order("cancel")),
    files.length > 0 && [
      act("Download the workspace", () => download(`${path}/workspace.zip`, `${id}.zip`)),
      act("Download the report", () => download(`${path}/files/report.html`, `${id}.html`)),
    ],
  ];
}
