// Runs first in the frame of an HTML preview. It makes up for what the sandbox takes away, and guards nothing.
{
  /** An opaque origin throws at the mere mention of storage. This one lasts as long as the page. */
  const createStorage = () => {
    /** @type {Record<string, string>} */
    const items = Object.create(null);
    const methods = {
      getItem: (/** @type {string} */ key) => items[key] ?? null,
      setItem: (/** @type {string} */ key, /** @type {unknown} */ value) => void Reflect.set(items, key, String(value)),
      removeItem: (/** @type {string} */ key) => void delete items[key],
      key: (/** @type {number} */ index) => Object.keys(items)[index] ?? null,
      clear() {
        for (const key of Object.keys(items)) delete items[key];
      },
      get length() {
        return Object.keys(items).length;
      },
    };
    return new Proxy(items, {
      get: (_, key) => Reflect.get(key in methods ? methods : items, key),
      set: (_, key, value) => Reflect.set(items, key, String(value)),
    });
  };

  for (const name of ["localStorage", "sessionStorage"]) {
    Object.defineProperty(window, name, { value: createStorage(), configurable: true });
  }

  // A running page goes on to its sibling pages by itself. Where any other link leads is for the app to show.
  addEventListener("click", (event) => {
    const link = event.composedPath().find((target) => target instanceof Element && target.matches("a, area"));
    const written = link instanceof Element && (link.getAttribute("data-link") ?? link.getAttribute("href"));
    if (!written || event.defaultPrevented) return;

    const url = new URL(written, document.baseURI);
    if (!["http:", "https:", "mailto:"].includes(url.protocol)) return;

    event.preventDefault();
    if (url.host === location.host && /(\.html?|\/)$/i.test(url.pathname)) location.assign(url);
    else top?.postMessage({ link: url.href }, "*");
  });
}
