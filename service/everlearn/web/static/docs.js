// Swagger UI would otherwise send the schema's address to its makers' validator.
SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null });

document.documentElement.classList.toggle(
  "dark-mode",
  matchMedia("(prefers-color-scheme: dark)").matches,
);
