// A latent, dataset or domain stays the same thing under a new name, for a gesture or an edit that began before.

const KIND_OF_KEY = { latent: "latents", dataset: "datasets", domain: "domains" };
for (const key of ["tail", "head", "other", "into", "onto"]) KIND_OF_KEY[key] = "latents";

const renames = [];

/** Takes note of a rename from one study to the next, whether by an edit, by undo or by typing. Says if there was one. */
export function noteRenames(before, after) {
  const known = renames.length;
  for (const kind of ["latents", "datasets", "domains"]) {
    if (before?.[kind].length !== after[kind].length) continue;
    const places = [...after[kind].keys()].filter((place) => before[kind][place].name !== after[kind][place].name);
    if (places.length === 1) renames.push({ kind, from: before[kind][places[0]].name, to: after[kind][places[0]].name });
  }
  return renames.length > known;
}

/** A function that takes names as they are now, such as {latent} or {edge: {tail, head}}, to what they have become. */
export function tracking() {
  const since = renames.length;
  return (names) => renames.slice(since).reduce(renamed, names);
}

function renamed(names, rename) {
  if (!names) return names;
  const current = ([key, value]) => {
    if (key === "edge") return [key, renamed(value, rename)];
    return [key, KIND_OF_KEY[key] === rename.kind && value === rename.from ? rename.to : value];
  };
  return Object.fromEntries(Object.entries(names).map(current));
}
