/** An `import` of `node:http` reads every export, and on Node 22 and later one of them loads all of undici. */
export const http = process.getBuiltinModule("node:http");
