// Fields that show a value of the study, and change it on Enter, on leaving, or before a save.
import { update } from "./state.js";

const fields = [];

export const applyFields = () => fields.forEach((field) => field.apply());
export const revertFields = () => fields.forEach((field) => field.revert());

const reportTyping = () => update({ isFieldUnapplied: fields.some((field) => field.isUnapplied) });

export class Field {
  #input;
  #change;
  #subject = null;
  #shown = "";
  #sent = "";

  /** `change(text)` makes the edit. A value that is refused stays in the field, to be mended. */
  constructor(input, change) {
    this.#input = input;
    this.#change = change;
    fields.push(this);
    input.addEventListener("input", reportTyping);
    for (const type of ["change", "blur"]) input.addEventListener(type, () => this.apply());
    input.addEventListener("keydown", (event) => this.#pressed(event));
  }

  get isUnapplied() {
    return this.#typed !== this.#shown;
  }

  /** `subject` says whose `value` this is, and must not change with it. Without one, the field is not in use. */
  show(subject = null, value = "") {
    const text = String(value);
    const isNews = subject !== this.#subject || (text !== this.#shown && text !== this.#sent);
    this.#subject = subject;
    this.#shown = text;
    if (isNews) this.revert();
    else reportTyping();
  }

  apply() {
    if (this.#subject === null || this.#typed === this.#sent) return;
    this.#change((this.#sent = this.#typed));
  }

  revert() {
    this.#input.value = this.#sent = this.#shown;
    reportTyping();
  }

  /** Waits for the panel to be drawn, since the field may still be hidden. */
  focus() {
    queueMicrotask(() => {
      this.#input.focus();
      this.#input.select();
    });
  }

  /** As the server will write it. A name that only the text could give may have other spaces. */
  get #typed() {
    const { value } = this.#input;
    return value === this.#shown ? value : value.trim().replace(/\s+/g, " ").normalize();
  }

  #pressed(event) {
    const isUndo = (event.ctrlKey || event.metaKey) && event.key === "z" && this.#typed !== this.#sent;
    if (event.key === "Enter" && !event.isComposing) this.apply();
    if (event.key === "Escape" || isUndo) this.revert();
    if (isUndo) event.preventDefault();
  }
}
