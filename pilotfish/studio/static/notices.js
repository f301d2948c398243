// What the page tells and asks a person: toasts, lasting alerts, and dialogs.
import { button, h } from "./dom.js";

let fading;

/** A line that fades by itself. */
export function toast(text, isError = false) {
  const element = document.getElementById("toast");
  element.textContent = text;
  element.className = isError ? "shown error" : "shown";
  clearTimeout(fading);
  fading = setTimeout(() => element.classList.remove("shown"), isError ? 8000 : 2500);
}

const alerts = new Map();

/** A message that stays until it is set to null under the same name. */
export function alertOf(name, text, ...buttons) {
  if (alerts.get(name)?.text === text) return;
  alerts.get(name)?.element.remove();
  alerts.delete(name);
  if (!text) return;
  const element = h("p", null, h("span", null, text), buttons);
  alerts.set(name, { text, element });
  document.getElementById("alerts").append(element);
}

/**
 * A modal form. `submit` gets its fields by name; if that throws, the form stays and says why.
 * The promise gives what `submit` returned, or undefined if the person left.
 */
export function dialog(title, content, action, submit = (fields) => fields) {
  return new Promise((resolve) => {
    const problem = h("p.problem", { role: "alert" });
    const onsubmit = async (event) => {
      event.preventDefault();
      try {
        resolve(await submit(Object.fromEntries(new FormData(event.target))));
        element.close();
      } catch (error) {
        problem.textContent = error.message;
      }
    };
    const element = h("dialog", { onclose: () => { element.remove(); resolve(); } },
      h("form", { onsubmit }, h("h2", null, title), content, problem,
        h(".buttons", null,
          button(action ? "Cancel" : "Close", () => element.close(), { key: "Esc" }),
          action && h("button.primary", null, action))));
    document.body.append(element);
    element.showModal();
  });
}

/** Ask for one line of text, offering `choices`. */
export async function askText(title, hint, value = "", choices = []) {
  const input = h("input", { name: "text", value, list: "choices", autocomplete: "off", maxlength: 100, "aria-label": title });
  const list = h("datalist", { id: "choices" }, choices.map((choice) => h("option", { value: choice })));
  const answer = dialog(title, [h("p.quiet", null, hint), input, list], "Save");
  input.select();
  return (await answer)?.text.trim();
}
