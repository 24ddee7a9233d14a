/** UTF-8, by way of the URI functions, which QuickJS runs natively. */

/** Each match is one well-formed sequence, or else as much of one as the standard replaces with one U+FFFD. */
const SEQUENCE =
  /[\xc2-\xdf][\x80-\xbf]|(?:\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef][\x80-\xbf])[\x80-\xbf]?|(?:\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3][\x80-\xbf])[\x80-\xbf]{0,2}|[\x80-\xff]/g;

export function encode(text: string): Uint8Array {
  return Uint8Array.fromBase64(btoa(unescape(encodeURIComponent(text.toWellFormed()))));
}

export function decode(bytes: Uint8Array, fatal = false): string {
  const binary = atob(bytes.toBase64());
  const decodeValid = (sequences: string) => {
    try {
      return decodeURIComponent(escape(sequences));
    } catch {
      if (fatal) throw new TypeError("the data is not valid UTF-8");
    }
  };
  return decodeValid(binary) ?? binary.replace(SEQUENCE, (sequence) => decodeValid(sequence) ?? "\ufffd");
}

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = "") {
    return encode(String(text));
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;

  constructor(label = "utf-8", { fatal = false, ignoreBOM = false } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`TextDecoder reads only UTF-8 here, not ${label}`);
    this.fatal = fatal;
    this.ignoreBOM = ignoreBOM;
  }

  decode(data: ArrayBuffer | ArrayBufferView = new ArrayBuffer(0), { stream = false } = {}) {
    if (stream) throw new RangeError("TextDecoder does not stream here; join the bytes first");
    const text = decode(bytesOf(data), this.fatal);
    return this.ignoreBOM ? text : text.replace(/^\ufeff/, "");
  }
}

export function bytesOf(data: ArrayBuffer | ArrayBufferView): Uint8Array {
  return ArrayBuffer.isView(data) ? new Uint8Array(data.buffer, data.byteOffset, data.byteLength) : new Uint8Array(data);
}
