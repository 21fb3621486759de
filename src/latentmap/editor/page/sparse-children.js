// Some of a long run of numbered elements. Those that stay are reused, so the focus and a begun click survive.

export class SparseChildren {
  #parent;
  #create;
  #elements = new Map();

  /** `create(number)` makes an element for `parent`. */
  constructor(parent, create) {
    this.#parent = parent;
    this.#create = create;
  }

  get(number) {
    return this.#elements.get(number);
  }

  /** Has the parent hold the elements of just these ascending `numbers`. */
  keepOnly(numbers) {
    const wanted = new Set(numbers);
    for (const [number, element] of this.#elements) {
      if (wanted.has(number)) continue;
      element.remove();
      this.#elements.delete(number);
    }
    let previous = null;
    for (const number of numbers) {
      if (!this.#elements.has(number)) {
        this.#elements.set(number, this.#create(number));
        this.#parent.insertBefore(this.get(number), previous ? previous.nextSibling : this.#parent.firstChild);
      }
      previous = this.get(number);
    }
  }
}
