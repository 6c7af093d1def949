import { personalDataOf } from "../redaction/personal-data/index.js";
import { termsOf } from "./terms.js";

/** The query's terms, each of which also finds its stand-in. So a customer's real address finds their captured conversation. */
export async function termsWithStandIns(query: string): Promise<RegExp[]> {
  const terms = termsOf(query);
  if (!/[@\d]/.test(query)) return terms;
  // A stand-in keeps its value's spaces, so the two queries have their terms in the same places.
  const hidden = termsOf((await personalDataOf({ personalData: "hide" })).text(query));
  return terms.map((term, at) => new RegExp(`${term.source}|${(hidden[at] ?? term).source}`, term.flags));
}
