// Ask the server. Addresses are relative, so each carries the token.

import { query } from "./place.js";
import { session } from "./session.js";

export const address = (path, params = {}) =>
  `api/${path}?${
    query({
      ...params,
      who: (session.blind ? session.reader : session.who) || null,
      blind: session.blind || null,
    })
  }`;

// Of a file that gonadia wrote in the study's folder.
export const fileAddress = (file) => `files/${file.split("/").map(encodeURIComponent).join("/")}`;

export async function ask(url, options) {
  const response = await fetch(url, options).catch(() => {
    throw new Error("gonadia is not running, so nothing can be shown or saved. Start it again.");
  });
  if (response.ok) return response.json();
  throw Object.assign(new Error((await response.json()).error), { status: response.status });
}

export const get = (path, params) => ask(address(path, params));

export const postTo = (url, body) =>
  ask(url, { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) });

export const post = (path, body = {}) => postTo(address(path), body);
