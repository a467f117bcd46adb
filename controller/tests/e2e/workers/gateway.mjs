// Stands where a hosted Temporal's front door would: it demands TLS, a client certificate and an API key.
import { readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";

const [port, upstream, key] = process.argv.slice(2);
const temporal = connect(`http://${upstream}`);
const tls = { key: readFileSync("server.key"), cert: readFileSync("server.pem"), ca: readFileSync("ca.pem"), requestCert: true };

createSecureServer(tls)
  .on("stream", (call, headers) => {
    call.on("error", () => {});
    if (headers.authorization !== `Bearer ${key}`) {
      const refusal = { "content-type": "application/grpc", "grpc-status": "16", "grpc-message": "wrong API key" };
      call.respond(refusal, { endStream: true });
      return;
    }
    const passed = temporal.request({ ...headers, ":scheme": "http" }).on("error", () => call.destroy());
    passed.on("response", (answer) => {
      if (call.destroyed) return;
      const isWhole = "grpc-status" in answer;
      call.respond(answer, { endStream: isWhole, waitForTrailers: !isWhole });
      if (!isWhole) passed.pipe(call);
    });
    passed.on("trailers", (trailers) => call.on("wantTrailers", () => call.sendTrailers(trailers)));
    call.on("close", () => passed.close(8)).pipe(passed);
  })
  .listen(Number(port), "127.0.0.1", () => console.log("listening"));
