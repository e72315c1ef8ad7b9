// The browser's storage, which may be switched off. Services that share an origin under different
// path prefixes keep their entries apart.

const entry = (name) => `teleflop ${new URL(".", location).pathname} ${name}`;

export function recall(name) {
  try {
    return sessionStorage.getItem(entry(name)) ?? localStorage.getItem(entry(name));
  } catch {
    return null;
  }
}

/** Keeps a value while this tab lasts, or for good. Null forgets it. */
export function remember(name, value, { lasting = false } = {}) {
  try {
    sessionStorage.removeItem(entry(name));
    localStorage.removeItem(entry(name));
    if (value !== null) (lasting ? localStorage : sessionStorage).setItem(entry(name), value);
  } catch {
    // It then lasts as long as the page.
  }
}
