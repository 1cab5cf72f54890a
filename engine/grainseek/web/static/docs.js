// The API reference, drawn from openapi.json.

import { $, make, span } from "./dom.js";

/** @typedef {Record<string, any>} Part Some part of the OpenAPI document. */

/** @type {Part} */
const spec = await (await fetch("openapi.json")).json();

const prose = (text = "") =>
  text.split("`").map((part, i) => (i % 2 ? make("code", {}, part) : part));

/** @param {Part} schema @returns {Part | undefined} The object that it is, or is a list of. */
function objectOf(schema) {
  const reference = schema.$ref ?? schema.items?.$ref;
  return reference && spec.components.schemas[reference.split("/").pop()];
}

/** @param {Part} schema @returns {string} */
function typeOf(schema) {
  if (schema.$ref) return typeOf(objectOf(schema) ?? {});
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.enum) return schema.enum.join(" or ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.type === "array") return `list of ${typeOf(schema.items)}`;
  return schema.type ?? "any";
}

/** @param {string} name @param {string} kind @param {string} text @param {string} [example] */
function entry(name, kind, text, example) {
  const term = make("dt", {}, make("code", {}, name), span("faint", kind));
  const shown = example && span("faint", "Example: ", make("code", {}, example));
  return make("div", { className: "entry" }, term, make("dd", {}, ...prose(text), shown));
}

/** @param {Part} parameter */
function parameterEntry({ name, required, description, example, schema }) {
  const notes = [
    typeOf(schema).replace(" or null", ""),
    "minimum" in schema && `${schema.minimum} to ${schema.maximum}`,
    required ? "required" : (schema.default ?? null) !== null && `default ${schema.default}`,
  ];
  return entry(name, notes.filter(Boolean).join(", "), description, `${name}=${example}`);
}

/** @param {Part} object @returns {HTMLElement[]} */
function fieldEntries(object, prefix = "") {
  return Object.entries(/** @type {Part} */ (object.properties)).flatMap(([name, schema]) => {
    const inner = objectOf(schema);
    const own = entry(prefix + name, typeOf(schema), schema.description);
    return [own, ...(inner ? fieldEntries(inner, `${name}${schema.items ? "[]" : ""}.`) : [])];
  });
}

/** @param {Part} object @returns {object} */
function exampleOf(object) {
  const fields = Object.entries(/** @type {Part} */ (object.properties)).map(([name, schema]) => {
    const inner = objectOf(schema);
    if (!inner) return [name, schema.examples[0]];
    return [name, schema.items ? [exampleOf(inner)] : exampleOf(inner)];
  });
  return Object.fromEntries(fields);
}

/** @param {string} method @param {string} path @param {Part} route */
function command(method, path, route) {
  const form = route.requestBody?.content["multipart/form-data"].schema.properties;
  const binary = Object.keys(route.responses[200]?.content ?? {}).some(
    (t) => t !== "application/json",
  );
  const words = [
    "curl",
    ["PUT", "DELETE"].includes(method) && `-X ${method}`,
    form && (form.hits ? "-F hits=@hits.json" : "--data-binary @sample.jpg"),
    `"${new URL(`.${route["x-example"] ?? path}`, location.href)}"`,
    binary && "-o answer",
  ];
  return words.filter(Boolean).join(" ");
}

/** @param {Part} route */
function answerOf({ responses }) {
  const content = responses[200]?.content;
  const object = content?.["application/json"] && objectOf(content["application/json"].schema);
  if (!object) {
    const kinds = content && `A file of the type ${Object.keys(content).join(" or ")}.`;
    return [make("p", {}, kinds || (responses[204] ? "Status 204, with no body." : "Plain text."))];
  }
  const text = JSON.stringify(exampleOf(object), null, 2);
  const tight = text.replace(/\[[^{}[\]]*\]/g, (list) =>
    list.replace(/\s+/g, "").replaceAll(",", ", "),
  );
  return [
    make("p", {}, ...prose(object.description)),
    make("dl", {}, ...fieldEntries(object)),
    make("pre", {}, tight),
  ];
}

for (const [path, methods] of Object.entries(/** @type {Part} */ (spec.paths))) {
  for (const [verb, route] of Object.entries(/** @type {Part} */ (methods))) {
    const [method, id] = [verb.toUpperCase(), verb + path.replaceAll("/", "-")];
    const title = () => [make("b", {}, method), ` ${path}`];
    const parameters = (route.parameters ?? []).map(parameterEntry);
    const open = route["x-public"] ? " With `--allow-origin`, it has a public view." : "";
    const section = make(
      "section",
      { id },
      make("h2", {}, ...title()),
      make("p", {}, ...prose(route.description + open)),
      make("pre", {}, command(method, path, route)),
      parameters.length > 0 && make("h3", {}, "Parameters"),
      make("dl", {}, ...parameters),
      make("h3", {}, "Answer"),
      ...answerOf(route),
    );
    $("main").append(section);
    $("nav").append(make("a", { href: `#${id}` }, ...title()));
  }
}
document.getElementById(location.hash.slice(1))?.scrollIntoView();
