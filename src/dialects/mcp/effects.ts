import { asObject, asObjects, asString } from "../../core/json/values.js";
import { type Message, paramsOf } from "./messages.js";

/** Tells what a request does to a server's data. A tool may write unless the server has listed it as read-only. */
export class ToolEffects {
  readonly #readOnly = new Set<string | undefined>();

  learn(request: Message, response: Message): void {
    if (request.method !== "tools/list") return;
    for (const { name, annotations } of asObjects(asObject(response.body.result)?.tools))
      if (asObject(annotations)?.readOnlyHint === true) this.#readOnly.add(asString(name));
  }

  of(request: Message): "reads" | "writes" | undefined {
    if (request.method === "tools/call")
      return this.#readOnly.has(asString(paramsOf(request).name)) ? "reads" : "writes";
    return /^resources\/(read|list)$/.test(request.method ?? "") ? "reads" : undefined;
  }
}
