// Lists the routes of openapi.json, each with a command to try.

import { byId, html, note } from "./dom.js";

const { paths, security } = await (await fetch("openapi.json")).json();
for (const [path, methods] of Object.entries(paths)) {
  for (const [method, { description, summary, parameters = [], requestBody }] of Object.entries(methods)) {
    const example = requestBody?.content["application/json"].example;
    const query = parameters.filter((each) => each.in === "query").map((each) => each.name);
    const command = [
      `curl -X ${method.toUpperCase()} ${new URL(".", location)}${path.slice(1).replace("{model}", "default")}`,
      security && '-H "Authorization: Bearer $NBSTREAM_TOKEN"',
      example && `-d '${JSON.stringify(example)}'`,
    ];
    byId("routes").append(html(
      "section", { class: "card" },
      html("h2", {}, `${method.toUpperCase()} ${path}`),
      note(`${description ?? summary}${query.length ? ` Parameters: ${query.join(", ")}.` : ""}`),
      html("pre", {}, command.filter(Boolean).join(" ")),
    ));
  }
}
