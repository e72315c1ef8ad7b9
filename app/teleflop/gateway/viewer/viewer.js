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

// Swagger UI would fill an optional field of a form with the word "string", or an enum's first value.
for (const [name, schema] of Object.entries(spec.components.schemas)) {
  if (!name.endsWith("Form")) continue;
  for (const field of Object.values(schema.properties)) {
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
