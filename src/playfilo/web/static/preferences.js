// Choices that outlast a reload. A browser may refuse to keep them, and then they last only until the next.

export function preferred(name) {
  try {
    return localStorage.getItem(`playfilo.${name}`) ?? undefined;
  } catch {
    return undefined;
  }
}

export function prefer(name, value) {
  try {
    localStorage.setItem(`playfilo.${name}`, value);
  } catch {}
  return value;
}
