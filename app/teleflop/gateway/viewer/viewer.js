// Shows the spec in Swagger UI, set up so that Execute runs an op's example and shows its answer.

// Swagger UI takes seconds to open each route of a large 3.1 spec, so it is given one in 3.0,
// where a reference cannot have a description or a default beside it.
function asVersion30(key, value) {
  if (key === "openapi") return "3.0.3";
  if (!value?.$ref || Object.keys(value).length === 1) return value;
  const { $ref, ...beside } = value;
  return { allOf: [{ $ref }], ...beside };
}

const spec = JSON.parse(await (await fetch("openapi.json")).text(), asVersion30);

// Only the browser knows the address, and the path prefix, under which it reaches the service.
spec.servers = [{ url: new URL(".", location.href).href.slice(0, -1) }];

for (const operation of Object.values(spec.paths).flatMap(Object.values)) {
  const wait = operation.parameters?.find((parameter) => parameter.name === "wait");
  if (wait) wait.example = 30;
}

// A form sends each member of a group of operands as a file of its own, such as `args.x`. A schema
// cannot say so, and Swagger UI offers only the fields that it is told of.
const MEMBERS = { object: ["x", "y", "z"], array: ["0", "1", "2"] };
const { schemas } = spec.components;
const forms = Object.entries(schemas).filter(([name]) => name.endsWith("Form"));
for (const [name, form] of forms) {
  const inJson = schemas[name.replace(/Form$/, "Request")]?.properties ?? {};
  for (const [group, { type, items, additionalProperties }] of Object.entries(inJson)) {
    if (!(items ?? additionalProperties)?.$ref?.endsWith("/Array")) continue;
    form.required = form.required?.filter((field) => field !== group);
    form.properties[group].description += " As JSON, in place of the files below.";
    for (const member of MEMBERS[type]) {
      form.properties[`${group}.${member}`] = { type: "string", format: "binary" };
    }
  }
}

// Swagger UI would fill an optional field of a form with the word "string", or an enum's first value.
for (const [, form] of forms) {
  for (const field of Object.values(form.properties)) {
    if (!("default" in field)) field.example = "";
  }
}

function withoutEmptyFields(request) {
  if (request.body instanceof FormData) {
    for (const [name, value] of [...request.body]) {
      if (value === "") request.body.delete(name);
    }
  }
  return request;
}

SwaggerUIBundle({
  spec,
  dom_id: "#viewer",
  deepLinking: true,
  defaultModelsExpandDepth: -1,
  docExpansion: "none",
  tryItOutEnabled: true,
  validatorUrl: null,
  requestInterceptor: withoutEmptyFields,
});
