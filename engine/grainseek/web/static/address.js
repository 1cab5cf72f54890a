// Values to a query string and back, for the page's own address and for the API alike.
// The bytes of a file name that is not UTF-8 are lone surrogates in a string, and bytes in a query.

const ONE_CHARACTER = /%[cd].%[89ab].|%e.(?:%[89ab].){2}|%f[0-4](?:%[89ab].){3}|%[\da-f]{2}/gi;

/** @param {string} text */
function escaped(text) {
  const parts = Array.from(text, (character) =>
    /^[\udc80-\udcff]$/.test(character)
      ? `%${(character.charCodeAt(0) & 255).toString(16)}`
      : encodeURIComponent(character.toWellFormed()),
  );
  return parts.join("").replace(/%2F|%2C/g, decodeURIComponent);
}

/** @param {string} text */
function unescaped(text) {
  return text.replaceAll("+", " ").replace(ONE_CHARACTER, (bytes) => {
    try {
      return decodeURIComponent(bytes);
    } catch {
      return bytes.replace(/%(..)/g, (_, hex) => String.fromCharCode(0xdc00 + parseInt(hex, 16)));
    }
  });
}

/**
 * A list of texts repeats its name, a box is one value, and null is left out.
 * @param {Record<string, unknown>} values
 */
export function toQuery(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => {
    const several = Array.isArray(value) && typeof value[0] !== "number";
    return (several ? value : [value])
      .filter((one) => one !== null && one !== undefined)
      .map((one) => `${name}=${escaped(String(one))}`);
  });
  return pairs.length ? `?${pairs.join("&")}` : "";
}

/**
 * @param {string} query
 * @returns {Map<string, string[]>}
 */
export function fromQuery(query) {
  const found = new Map();
  for (const [, name, value] of query.matchAll(/[?&]([^=&]+)=([^&]*)/g)) {
    found.set(name, [...(found.get(name) ?? []), unescaped(value)]);
  }
  return found;
}
