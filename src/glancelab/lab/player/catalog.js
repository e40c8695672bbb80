// The strings that participants read. The page embeds them; see experiments/catalog.py.

/** @type {Record<string, string | Record<string, string>>} */
const entries = JSON.parse(document.getElementById("strings")?.textContent ?? "{}");

/** The study's BCP 47 language tag, for formatting dates and numbers. */
export const language = document.documentElement.lang;

/**
 * Returns the string `key`, with `values` in its placeholders. `values.count` selects a plural form.
 * @param {string} key
 * @param {Record<string, string | number>} values
 */
export function translate(key, values = {}) {
  let entry = entries[key];
  if (typeof entry !== "string") {
    entry = entry[new Intl.PluralRules(language).select(Number(values.count))] ?? entry.other;
  }
  return entry.replace(/\{(\w+)\}/g, (_, name) => String(values[name]));
}
