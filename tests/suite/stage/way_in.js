// Passes each connection on to crew's socket. crew takes hooks only from inside its run, and this process is started
// as a teammate in a pane of its own would be.
const net = require("net");
const [own, crews] = process.argv.slice(2);

const server = net.createServer((outer) => {
  const inner = net.connect(crews);
  outer.pipe(inner).on("error", () => outer.destroy());
  inner.pipe(outer).on("error", () => inner.destroy());
});
server.listen(own, () => console.log("listening"));
process.stdin.on("end", () => process.exit()).resume();
