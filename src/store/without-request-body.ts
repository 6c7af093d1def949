// As `serializeRecording` lays a file out. No JSON string holds a line break, so these are never part of a text.
const START = Buffer.from('{\n  "respool": ');
const REQUEST = Buffer.from('\n  "request": {');
const BODY = Buffer.from(',\n    "body": ');
const RESPONSE = Buffer.from('\n  },\n  "response": {');
const CONFLICT = Buffer.from("<<<<<<< ");

/**
 * A recording's file less its request's body, which is most of an agent's file and of no use to a replay.
 * A file that is laid out in another way, or may hold a merge conflict, stays whole.
 */
export function withoutRequestBody(file: Buffer): Buffer {
  const request = file.subarray(0, START.length).equals(START) ? file.indexOf(REQUEST) : -1;
  const body = request === -1 ? -1 : file.indexOf(BODY, request);
  const response = file.lastIndexOf(RESPONSE);
  if (body === -1 || response < body || file.includes(CONFLICT)) return file;
  return Buffer.concat([file.subarray(0, body), file.subarray(response)]);
}
