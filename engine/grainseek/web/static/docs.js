// Renders openapi.json.

const spec = await (await fetch("openapi.json")).json();

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

const prose = (text = "") => text.split("`").map((part, i) => (i % 2 ? element("code", part) : part));

function typeOf(schema) {
  if (schema.$ref) return schema.$ref.split("/").pop();
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  if (schema.prefixItems) return `${schema.prefixItems.length} integers`;
  return schema.items ? `list of ${typeOf(schema.items)}` : schema.type;
}

function row(name, schema, required) {
  const note = required ? ", required" : "default" in schema ? `, default ${schema.default}` : "";
  const cells = [[name], [typeOf(schema) + note], prose(schema.description)];
  return element("tr", ...cells.map((cell) => element("td", ...cell)));
}

function section(kind, title, text, rows) {
  const heading = element("h2", element("b", kind), title);
  const parts = [heading, element("p", ...prose(text)), element("table", ...rows)];
  document.querySelector("main").append(element("section", ...parts));
}

for (const [path, methods] of Object.entries(spec.paths)) {
  for (const [method, { description, parameters = [], responses }] of Object.entries(methods)) {
    const answer = responses[200]?.content?.["application/json"]?.schema;
    const text = answer?.$ref ? `${description} Returns \`${typeOf(answer)}\`.` : description;
    section(method.toUpperCase(), path, text, parameters.map((p) => row(p.name, p.schema, p.required)));
  }
}
for (const [name, { description, properties = {} }] of Object.entries(spec.components.schemas)) {
  section("type", name, description, Object.entries(properties).map((field) => row(...field)));
}
