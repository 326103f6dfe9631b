// The page's state lives in the URL's fragment, so that any view can be shared. The token never stays there.

// Panels that are mounted on one origin each have a token of their own.
const TOKEN = `prism-token ${location.pathname}`;
const REFUSED = `prism-refused ${location.pathname}`;

export const token = () => sessionStorage.getItem(TOKEN);

export const readAddress = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** The address that has just these keys. An empty value is left out. */
export const link = (keys) => `#${new URLSearchParams(Object.entries(keys).filter(([, value]) => value))}`;

/** The address with some keys changed. */
export const href = (changes) => link({ ...readAddress(), ...changes });

/** The address of a view. It keeps the range, and drops what belonged to the last view. */
export function viewHref(view, extra = {}) {
  const { window_ms, to } = readAddress();
  return link({ view, ...extra, window_ms, to });
}

export function go(changes) {
  location.hash = href(changes);
}

/** Changes the address with no history entry and no request, as typing in a filter should. */
export function amend(changes) {
  history.replaceState(null, "", href(changes).replace(/^#$/, location.pathname + location.search));
}

/** Notes where the reader was refused, so that a URL with only a token leads back there. */
export const keepRefused = () => sessionStorage.setItem(REFUSED, location.hash.slice(1));

export function keepToken(given) {
  sessionStorage.setItem(TOKEN, given);
  sessionStorage.removeItem(REFUSED);
}

/** The token in a URL's fragment, where a + is no space. */
export const tokenIn = (url) => new URLSearchParams(url.split("#")[1]?.replaceAll("+", "%2B")).get("token");

/** A new tab starts with no token, so it asks the panel's other tabs. Nothing outlives the last of them. */
export function shareToken(onGiven) {
  const tabs = new BroadcastChannel(TOKEN);
  tabs.onmessage = ({ data }) => {
    if (!data && token() && sessionStorage.getItem(REFUSED) == null) tabs.postMessage(token());
    if (!data || token()) return;
    keepToken(data);
    onGiven();
  };
  if (!token()) tabs.postMessage(null);
}

export function takeToken() {
  const [given, { token: _, ...rest }] = [tokenIn(location.hash), readAddress()];
  if (!given) return;
  const wanted = Object.keys(rest).length ? "" : (sessionStorage.getItem(REFUSED) ?? "");
  keepToken(given);
  amend({ ...Object.fromEntries(new URLSearchParams(wanted)), token: null });
}
