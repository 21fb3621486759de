// A field that renames something on Enter or when it is left. A name that is refused stays in it, to be mended.

export class NameField {
  #input;
  #shown = null;

  constructor(input, rename) {
    this.#input = input;
    input.onchange = () => {
      const name = input.value.trim().replace(/\s+/g, " ").normalize(); // as the server will write it
      if (name !== this.#shown) rename(name);
    };
    input.onkeydown = ({ key }) => {
      if (key === "Escape") input.value = this.#shown;
    };
  }

  show(name) {
    if (name !== this.#shown) this.#input.value = this.#input.defaultValue = this.#shown = name;
  }

  /** Waits for the panel to be drawn, since the field may still be hidden. */
  focus() {
    queueMicrotask(() => {
      this.#input.value = this.#shown;
      this.#input.focus();
      this.#input.select();
    });
  }
}
