// Addresses within the console. An id goes in the hash's query, where any character is safe.

import { html } from "./dom.js";
import { queryString } from "./format.js";

/**
 * @param {string} page
 * @param {Query} [query]
 */
export const href = (page, query) => `#/${page}${queryString(query)}`;

/**
 * @param {string} page
 * @param {string | null | undefined} id
 * @param {Child} [label]
 */
export const link = (page, id, label = id) => (id ? html("a", { href: href(page, { id }) }, label) : null);

/** @param {URLSearchParams} params */
export const idOf = (params) => params.get("id") ?? "";

export function currentAddress() {
  const [, page, query] = /^#?\/?([^?]*)(.*)$/s.exec(location.hash) ?? [];
  return { page: page || "overview", params: new URLSearchParams(query) };
}
