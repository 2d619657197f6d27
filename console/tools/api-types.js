// Turns the schemas of openapi.json into types, so that the lint fails when the API drifts from the console.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

function typeOf(schema) {
  const parts = [];
  if (schema.$ref) parts.push(schema.$ref.split("/").at(-1));
  const choices = schema.oneOf ?? schema.anyOf;
  if (choices) parts.push(choices.map(typeOf).join(" | "));
  const values = schema.enum ?? (schema.const === undefined ? null : [schema.const]);
  if (values) parts.push(values.map((value) => JSON.stringify(value)).join(" | "));
  else if (schema.type)
    parts.push(
      [schema.type]
        .flat()
        .map((name) => namedType(name, schema))
        .join(" | "),
    );
  return parts.map((part) => `(${part})`).join(" & ") || "any";
}

function namedType(name, { items, properties, required = [], additionalProperties }) {
  if (name === "integer") return "number";
  if (name === "array") return `${typeOf(items ?? {})}[]`;
  if (name !== "object") return name;
  if (!properties) return `Record<string, ${typeOf(additionalProperties ?? {})}>`;
  const fields = Object.entries(properties).map(
    ([key, field]) => `${key}${required.includes(key) ? "" : "?"}: ${typeOf(field)}`,
  );
  return `{ ${fields.join("; ")} }`;
}

const { schemas } = JSON.parse(readFileSync(new URL("../../openapi.json", import.meta.url), "utf8")).components;
const types = Object.entries(schemas).map(([name, schema]) => `  type ${name} = ${typeOf(schema)};`);
const folder = new URL("../node_modules/.cache/", import.meta.url);
mkdirSync(folder, { recursive: true });
writeFileSync(new URL("api.d.ts", folder), `declare namespace Api {\n${types.join("\n")}\n}\n`);
