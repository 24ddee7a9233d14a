// All that a reader chooses lives in the address, so that it can be linked to, reloaded and gone back from.

import { useEffect, useMemo, useState } from "preact/hooks";

export interface View {
  /** `history`, or else the results. */
  view?: string;
  q?: string;
  kind?: string;
  feedback?: string;
  value?: string;
  min?: string;
  max?: string;
  /** `TAG=VALUE`. */
  slice?: string;
  session?: string;
  /** The place of the only side to show. */
  run?: string;
  /** `low:NAME`, `high:NAME`, `loss:NAME` or `gain:NAME`. */
  sort?: string;
  page?: string;
  row?: string;
}

const read = (hash: string): View => Object.fromEntries(new URLSearchParams(hash.slice(1)));

export function useView(): View {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener("hashchange", follow);
    follow();
    return () => removeEventListener("hashchange", follow);
  }, []);
  return useMemo(() => read(hash), [hash]);
}

function show(view: View, replace: boolean) {
  const entries = Object.entries(view).filter(([, value]) => value);
  const address = `#${new URLSearchParams(entries)}`;
  if (address === (location.hash || "#")) return;
  if (replace) history.replaceState(null, "", address);
  else history.pushState(null, "", address);
  dispatchEvent(new Event("hashchange"));
}

/** Changes some choices. Those that `replace` the last one, as each typed letter does, cost no step of Back. */
export function go(changes: View, { replace = false } = {}) {
  show({ ...read(location.hash), ...changes }, replace);
}

/** Shows the rows that `filters` alone take. */
export function jumpTo(filters: View) {
  show(filters, false);
  const browser = document.getElementById("browser");
  browser?.scrollIntoView();
  browser?.focus({ preventScroll: true });
}
