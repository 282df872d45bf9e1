// Checks asyncapi.yaml, and the schemas that it refers to, with AsyncAPI's own parser. `make lint` runs it.
const { Parser, fromFile, DiagnosticSeverity } = require("@asyncapi/parser");

fromFile(new Parser(), `${__dirname}/asyncapi.yaml`).parse().then(({ document, diagnostics }) => {
  const problems = diagnostics.filter((d) => d.severity <= DiagnosticSeverity.Warning);
  for (const d of problems) console.error(`${d.path.join(".")}: ${d.message}`);
  if (!document || problems.length > 0) process.exit(1);
  console.log(`asyncapi.yaml: ${document.channels().length} channels, ${document.allMessages().length} messages`);
});
