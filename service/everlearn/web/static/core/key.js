// The API key lasts as long as the tab, unless its owner asks to stay signed in.

const NAME = "everlearn-key";

export const storedKey = () => sessionStorage.getItem(NAME) ?? localStorage.getItem(NAME);

export function storeKey(key, remember) {
  (remember ? localStorage : sessionStorage).setItem(NAME, key);
}

export function forgetKey() {
  sessionStorage.removeItem(NAME);
  localStorage.removeItem(NAME);
}
