// Requests to the server. A failure is an Error whose message is meant for the person.

export class Unreachable extends Error {}

export function url(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value != null);
  return `/api/${path}?${new URLSearchParams(given)}`;
}

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Unreachable(
      "The studio has stopped. All that this page showed as done is saved. " +
      "Run “pilotfish studio” again, and open the address that it prints.");
  });
  if (response.ok) return response;
  const { message = `The studio answered ${response.status}.` } = await response.json().catch(() => ({}));
  throw response.status === 403 ? new Unreachable(message) : new Error(message);
}

export const get = async (path, parameters) => (await request(url(path, parameters))).json();
export const getBlob = async (path, parameters) => (await request(url(path, parameters))).blob();

/** A request with a body that changes nothing, and so need not wait its turn. */
export async function ask(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(url(path), options)).json();
}

let last = Promise.resolve();

/** A change. Changes reach the server one after another, in the order in which they were made. */
export function post(path, body) {
  const answer = last.then(() => ask(path, body));
  last = answer.catch(() => {});
  return answer;
}
