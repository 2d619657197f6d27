// Calls the API with the admin key, which lasts as long as the tab.

import { queryString } from "./format.js";

// Deployments under different prefixes of one origin each have their own key.
const KEY_NAME = `onceward-admin-key:${location.pathname}`;

export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} detail
   */
  constructor(status, detail) {
    super(detail);
    this.status = status;
  }
}

export const isSignedIn = () => sessionStorage.getItem(KEY_NAME) !== null;

/** @param {string} key */
export async function signIn(key) {
  await send("GET", "admin/webhooks", { key, query: { limit: 1 } });
  sessionStorage.setItem(KEY_NAME, key);
}

/** @param {string} [reason] */
export function signOut(reason) {
  sessionStorage.removeItem(KEY_NAME);
  dispatchEvent(new CustomEvent("signed-out", { detail: reason }));
}

/**
 * A template tag that keeps each id within its own segment.
 * @param {TemplateStringsArray} parts
 * @param {string[]} ids
 */
export function path(parts, ...ids) {
  // A browser resolves these even when they are percent-encoded, and would call another route.
  const unreachable = ids.find((id) => ["", ".", ".."].includes(id));
  if (unreachable !== undefined) throw new Error(`A browser cannot put the id “${unreachable}” in a path.`);
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

/** @typedef {{ query?: Query, waitSeconds?: number, key?: string, body?: object }} Options */

/**
 * @param {string} method
 * @param {string} route
 * @param {Options} options
 * @returns {Promise<any>}
 */
async function send(method, route, { query, waitSeconds, key, body } = {}) {
  const headers = new Headers({ authorization: `Bearer ${key ?? sessionStorage.getItem(KEY_NAME)}` });
  if (waitSeconds) headers.set("prefer", `wait=${waitSeconds}`);
  if (body) headers.set("content-type", contentType(body));
  const request = { method, headers, body: body instanceof File ? body : JSON.stringify(body) };
  const reply = await fetch(`../v1/${route}${queryString(query)}`, { ...request, cache: "no-store" }).catch(() => {
    throw new ApiError(0, "Onceward could not be reached.");
  });
  if (reply.ok) return reply.json();
  const problem = await reply.json().catch(() => null);
  const error = new ApiError(reply.status, problem?.detail ?? `The server answered ${reply.status}.`);
  if (reply.status === 401 && key === undefined && isSignedIn()) signOut(error.message);
  throw error;
}

/** @param {object} body */
function contentType(body) {
  if (!(body instanceof File)) return "application/json";
  return /\.xml$/i.test(body.name) ? "application/xml" : "text/csv";
}

/**
 * @param {string} route
 * @param {Query} [query]
 */
export const get = (route, query) => send("GET", route, { query });

/**
 * @param {string} route
 * @param {object} [body]
 * @param {Options} [options]
 */
export const post = (route, body, options) => send("POST", route, { ...options, body });

/**
 * @param {string} route
 * @param {object} body
 */
export const put = (route, body) => send("PUT", route, { body });

/** @param {string} route */
export const remove = (route) => send("DELETE", route);

/**
 * Null for what does not exist.
 * @param {string} route
 */
export function find(route) {
  return get(route).catch((error) => {
    if (error instanceof ApiError && error.status === 404) return null;
    throw error;
  });
}
