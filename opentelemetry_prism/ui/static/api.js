// Every request goes through one queue, so a slow server never has two of ours.

import { token } from "./address.js";

const VERSION = 1;
const TIMEOUT_MS = 60_000;
let queue = Promise.resolve();

/** A `final` failure would only happen again, so it is not retried. */
export class Failure extends Error {
  constructor(message, { status, final = false } = {}) {
    super(message);
    Object.assign(this, { status, final });
  }
}

/** A list in the query repeats its name. */
export function request(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, values]) =>
    [values ?? []].flat().map((one) => [name, one]),
  );
  const search = String(new URLSearchParams(pairs));
  const reply = queue.then(() => send(search ? `${path}?${search}` : path));
  queue = reply.catch(() => {});
  return reply;
}

/** For `catch`: a 404 is an answer, which the view explains. */
export function asMissing(failure) {
  if (failure.status !== 404) throw failure;
  return { missing: failure.message };
}

async function send(url) {
  const headers = token() ? { Authorization: `Bearer ${token()}` } : {};
  const response = await fetch(url, {
    headers,
    cache: "no-store",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  }).catch(() => {
    throw new Failure("The server does not answer.");
  });
  const { status } = response;
  const body = await response.json().catch(() => null);
  if (status === 401) {
    throw new Failure("This needs a token. Open the URL that otel-prism ui printed.", {
      status,
      final: true,
    });
  }
  if (!response.ok) {
    throw new Failure(sentence(body?.error ?? `The server answered ${status}`), {
      status,
      final: status === 400,
    });
  }
  if (!body) throw new Failure("The server's reply could not be read.");
  if (body.version !== VERSION) {
    throw new Failure("The server now runs another version. Reload this page.", { final: true });
  }
  return body;
}

const sentence = (text) => (/[.?!]$/.test(text) ? text : `${text}.`);
