// Keeps a server that would listen on every interface to loopback, and prints its port.
const { Server } = require("node:net");
const listen = Server.prototype.listen;

/**
 * @param {string} port
 * @param {() => void} ready
 * @returns {Server}
 */
Server.prototype.listen = function (port, ready) {
  this.once("listening", () => console.error(`loopback port ${this.address().port}`));
  return listen.call(this, Number(port), "127.0.0.1", ready);
};
