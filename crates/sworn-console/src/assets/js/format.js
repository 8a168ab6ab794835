// Values as people read them, and names as SQL does. Numbers stay text, so that none is rounded.

/**
 * `1234567.50` as `1,234,567.50`.
 *
 * @param {string | number} number
 */
export function grouped(number) {
  return String(number).replace(/^-?\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * An RFC 3339 time in UTC, to the second, and with its date unless that is today.
 *
 * @param {string} time
 */
export function moment(time) {
  const [date, clock = ""] = time.split("T");
  const isToday = date === new Date().toISOString().slice(0, 10);
  return `${isToday ? "" : `${date} `}${clock.slice(0, 8)} UTC`;
}

/** @param {string} text */
export function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** @param {string} name */
export function identifier(name) {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Words that can name a column only in quotes. */
const RESERVED =
  /^(all|and|any|array|as|asc|between|both|by|case|cast|check|column|constraint|create|cross|current_\w+|default|desc|distinct|else|end|except|exists|false|fetch|for|from|full|grant|group|having|in|inner|intersect|interval|into|is|join|lateral|left|like|limit|natural|not|null|offset|on|only|or|order|outer|right|select|some|table|then|to|true|union|user|using|values|when|where|window|with)$/i;

/**
 * A name as one would type it: in quotes only if it needs them.
 *
 * @param {string} name
 */
export function sqlName(name) {
  return /^[a-z_]\w*$/i.test(name) && !RESERVED.test(name) ? name : identifier(name);
}

/** @param {string} text */
export function literal(text) {
  return `'${text.replaceAll("'", "''")}'`;
}

/**
 * At most so many characters of a text, and then an ellipsis.
 *
 * @param {string} text
 * @param {number} most
 */
export function shortened(text, most) {
  const start = [...text.slice(0, 2 * most + 2)];
  return start.length > most ? `${start.slice(0, most).join("")}…` : text;
}
