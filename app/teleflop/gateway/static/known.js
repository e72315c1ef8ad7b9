// The arrays that this page has met: what to call each, which to offer as operands, and which are gone.

import { shapeOf, shortId } from "./format.js";

export class KnownArrays extends EventTarget {
  #used = new Map();
  #listed = new Map();
  #origins = new Map();
  #gone = new Set();

  /** The gallery's page. Its arrays are offered while they are on it. */
  list(arrays) {
    this.#listed = new Map(arrays.map((array) => [array.ref, array]));
    for (const array of arrays) if (this.#used.has(array.ref)) this.#used.set(array.ref, array);
    this.#changed();
  }

  /** One that was uploaded, computed, opened or chosen here. `origin` stands in for an alias. */
  add(array, origin) {
    for (const other of this.#used.values()) {
      if (other.ref !== array.ref && other.alias === array.alias && other.owner === array.owner)
        delete other.alias;
    }
    this.#gone.delete(array.ref);
    this.#used.set(array.ref, array);
    if (origin) this.#origins.set(array.ref, origin);
    this.#changed();
  }

  remove(ref) {
    this.#gone.add(ref);
    this.#changed();
  }

  /** Asks the service whether an array is gone. */
  async check(api, ref) {
    await api
      .ask(`v1/arrays/${ref}`)
      .catch(({ status }) => [404, 410].includes(status) && this.remove(ref));
    return this.isGone(ref);
  }

  isGone = (ref) => this.#gone.has(ref);

  get = (ref) => this.#used.get(ref) ?? this.#listed.get(ref);

  /** Newest first. */
  all() {
    const arrays = [...new Map([...this.#listed, ...this.#used]).values()];
    return arrays.filter(({ ref }) => !this.isGone(ref)).sort((a, b) => (a.ref < b.ref ? 1 : -1));
  }

  nameOf = (array) => array.alias ?? this.#origins.get(array.ref);

  /** Only an alias tells an array from all others. */
  describe(array) {
    const name = [this.nameOf(array), !array.alias && shortId(array.ref)].filter(Boolean);
    return `${name.join(" ")} · ${shapeOf(array)}`;
  }

  #changed() {
    this.dispatchEvent(new Event("change"));
  }
}
