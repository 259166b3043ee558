// Forms whose entries outlive a reload, for as long as the tab is open.
import { aside, fill, h } from "../../../workspace/report/assets/dom.js";
import { titled } from "../../../workspace/report/assets/format.js";

/** One form's entries, by name. */
export class Entries {
  #key;
  #values;
  onchange = () => {};

  constructor(key) {
    this.#key = `moot/form/${key}`;
    this.#values = new Map(JSON.parse(sessionStorage.getItem(this.#key)));
  }

  get(name, otherwise = "") {
    return this.#values.get(name) ?? otherwise;
  }

  /** Returns false if the browser has no room to keep it. */
  set(name, value) {
    this.#values.set(name, value);
    this.onchange();
    try {
      sessionStorage.setItem(this.#key, JSON.stringify([...this.#values]));
      return true;
    } catch {
      sessionStorage.removeItem(this.#key);
      return false;
    }
  }

  forget() {
    this.#values.clear();
    sessionStorage.removeItem(this.#key);
  }

  /** Tie a control to the entry `name`. */
  bind(name, control, otherwise = "") {
    const property = control.type === "checkbox" ? "checked" : "value";
    control[property] = this.get(name, otherwise);
    control.addEventListener("input", () => this.set(name, control[property]));
    return control;
  }
}

export const labelled = (name, control, hint) =>
  h("div.field", h("label", h("b", name), control), hint && aside(hint));

export const picker = (options) =>
  h(
    "select",
    options.map(([value, text]) => h("option", { value }, text)),
  );

export const button = (text, onclick) => h("button", { type: "button", onclick }, text);

export const problemLine = () => h("p.notice.bad", { role: "alert", hidden: true });

/** A form that attempts `work`. Only its button sends it, since what it does costs money. */
export function form(kind, problem, work, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(node, problem, work);
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && event.target.matches("input:not([type=file]), select"))
      event.preventDefault();
  };
  const node = h(`form.${kind}`, { onsubmit, onkeydown }, children);
  return node;
}

/** Do `work` with the container's buttons disabled, and put any failure in `problem`. */
export async function attempt(container, problem, work) {
  const buttons = [...container.querySelectorAll("button:enabled")];
  for (const each of buttons) each.disabled = true;
  problem.hidden = true;
  try {
    await work();
  } catch (error) {
    const part = error.field?.match(/^[a-z]+/)?.[0];
    fill(problem, part && part !== "body" && h("b", `${titled(part)}: `), error.message);
    problem.hidden = false;
    problem.scrollIntoView({ block: "nearest" });
  }
  for (const each of buttons) each.disabled = false;
}

/** The server decodes every kind of file, so each is sent as it is. */
const asBase64 = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });

/** Files to upload, kept in `entries` as `files`. The server tells namesakes apart. */
export function uploads(entries) {
  const [list, problem] = [h("ul.files"), problemLine()];
  const files = () => entries.get("files", []);
  const show = (kept = true) => {
    const drop = (file) =>
      show(
        entries.set(
          "files",
          files().filter((each) => each !== file),
        ),
      );
    const line = (file) =>
      h(
        "li",
        file.name,
        button("Remove", () => drop(file)),
      );
    fill(
      list,
      files().map(line),
      !kept && h("li.quiet", "These are too large to outlive a reload."),
    );
  };
  async function add() {
    const chosen = [...input.files];
    input.value = "";
    for (const file of chosen) {
      const added = { name: file.name, base64: await asBase64(file) };
      if (files().some(({ name, base64 }) => name === added.name && base64 === added.base64))
        continue;
      show(entries.set("files", [...files(), added]));
    }
  }
  const onchange = () => attempt(list, problem, add);
  const input = h("input", {
    type: "file",
    multiple: true,
    "aria-label": "Add documents",
    onchange,
  });
  show();
  return h("div.field", h("b", "Documents"), list, input, problem);
}
