// What `xz-decompress` would take from Node's `stream/web`, which every place has as a global.

export const { ReadableStream } = globalThis;
