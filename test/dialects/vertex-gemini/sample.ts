import gemini from "../gemini/sample.ts";

export default {
  ...gemini,
  request(text, stream) {
    const { path, body } = gemini.request(text, stream);
    return {
      upstream: "vertex",
      path: path.replace("/v1", "/v1/projects/shop/locations/global/publishers/google"),
      body,
    };
  },
};
