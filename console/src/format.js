// Values as text.

/** @param {number | null | undefined} value */
export const number = (value) => value?.toLocaleString("en-US");

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

/**
 * @param {number | null | undefined} units
 * @param {string | undefined} asset
 */
export const amount = (units, asset) => (units == null ? null : `${number(units)} ${asset}`);

export const UNITS_NOTE = "Amounts are in the asset's smallest unit, such as cents.";

/**
 * One of the API's own codes, such as `rolled_back`.
 * @param {string} code
 */
export const words = (code) => code.charAt(0).toUpperCase() + code.slice(1).replaceAll("_", " ");

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms} ms`;
  if (ms < 120_000) return `${Math.round(ms / 1000)} s`;
  if (ms < 7_200_000) return `${Math.round(ms / 60_000)} min`;
  return `${Math.round(ms / 3_600_000)} h`;
}

/**
 * Leaves out what is null or empty.
 * @param {Query} query
 */
export function queryString(query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));
