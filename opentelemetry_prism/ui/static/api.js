// Every request goes through one queue, so a slow server never has two of ours.

import { token } from "./address.js";

const VERSION = 1;
const TIMEOUT_MS = 60_000;
let queue = Promise.resolve();
let refusedToken;

/** Whether content is out of reach: there is no token, or the server has refused this one. */
export const lacksToken = () => !token() || token() === refusedToken;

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
  const sent = token();
  const headers = sent ? { Authorization: `Bearer ${sent}` } : {};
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
    refusedToken = sent;
    const cause = sent ? "The token is wrong, or is from before a restart." : "This needs a token.";
    const remedy = body?.token_remedy ?? "Open the URL that otel-prism ui printed.";
    throw new Failure(`${cause} ${remedy}`, { status, final: true });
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
