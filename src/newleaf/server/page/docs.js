// The OpenAPI description as a page, with a box in which to send each request.

import { asDataUrl, field, fill, h, table } from "./dom.js";

const spec = await (await fetch("openapi.json")).json();
const takesImages = spec.info["x-input"] === "image";
const token = h("input", { type: "password", autocomplete: "off" });
const nameOf = (schema) => schema.$ref.split("/").pop();
const resolved = (schema) => (schema.$ref ? spec.components.schemas[nameOf(schema)] : schema);

function typeOf(schema) {
  if (schema.$ref) return `{${Object.keys(resolved(schema).properties).join(", ")}}`;
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" or ");
  return schema.type === "array" ? `list of ${typeOf(schema.items)}` : [schema.type ?? "anything"].flat().join(" or ");
}

function fields(title, schema) {
  const { properties, required = [] } = resolved(schema ?? {});
  const row = ([name, property]) => [h("code", required.includes(name) ? name : `${name}?`), typeOf(property), property.description ?? ""];
  return properties && table([title, "Type", "Meaning"], Object.entries(properties).map(row));
}

function operation(path, method, { description, requestBody, responses }) {
  const schema = requestBody?.content["application/json"]?.schema;
  const box = schema ? h("textarea", { rows: 2 }, JSON.stringify(resolved(schema).examples?.[0] ?? {})) : requestBody && h("input", { type: "file" });
  const picture = takesImages && schema && h("input", { type: "file", accept: "image/*", required: true });
  const body = async () => (picture ? box.value.replace("BASE64", await asDataUrl(picture.files[0])) : (box?.files?.[0] ?? box?.value));
  const reply = h("pre", { hidden: true, role: "status" });
  const onsubmit = async (event) => {
    event.preventDefault();
    try {
      const headers = { "Content-Type": "application/json", Authorization: `Bearer ${token.value}` };
      const answer = await fetch(`.${path}`, { method, headers, body: await body() });
      const isJson = answer.headers.get("Content-Type").includes("json");
      fill(reply, `${answer.status}\n`, isJson ? JSON.stringify(await answer.json(), null, 2) : await answer.text());
    } catch (error) {
      fill(reply, error.message);
    }
    reply.hidden = false;
  };
  return h(
    "details",
    h("summary", h("code", `${method.toUpperCase()} ${path}`), " ", h("span.muted", description)),
    fields("Request", schema),
    fields("Reply", responses[200]?.content?.["application/json"]?.schema),
    h("form.row", { onsubmit }, box && field("Body", box), picture && field("The picture that stands for BASE64", picture), h("button", "Send")),
    reply,
  );
}

const operations = Object.entries(spec.paths)
  .filter(([path]) => !path.startsWith("/review/"))
  .flatMap(([path, methods]) => Object.entries(methods).map(([method, route]) => ({ tag: route.tags[0], element: operation(path, method, route) })))
  .filter(({ tag }) => !takesImages || !tag.includes("Rasa"));
const sections = [...Map.groupBy(operations, ({ tag }) => tag)].map(([tag, routes]) => [h("h2", tag), routes.map(({ element }) => element)]);
fill(document.querySelector("main"), h("section.card.narrow", h("h1", "API"), h("p.muted", spec.info.description), field("Token, if the server has one", token), sections));
