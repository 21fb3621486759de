// Which rows and columns of the design a search leaves.

const COLUMNS_AT_A_GLANCE = 24;

const folded = (text) => text.normalize().toLowerCase();

/**
 * {datasets, domains, latents} of `study`. A row stays if it has all words of `search`, or of a part between commas,
 * in its name, condition, labels, domain or targets. Of many latents, only those stay that a row changes or a part names.
 */
export function found(study, search) {
  const { datasets = [], domains = [] } = study ?? {};
  const latents = study?.latents.map(({ name }) => name) ?? [];
  const parts = search.split(",").flatMap((part) => (part.trim() ? [folded(part).trim().split(/\s+/)] : []));
  if (!parts.length) return { datasets, domains, latents };
  const matches = (...texts) => {
    const whole = folded(texts.flat().join("\n"));
    return parts.some((words) => words.every((word) => whole.includes(word)));
  };
  const targets = ({ changes }) => changes.filter(({ kind }) => kind !== "shift").map(({ latent }) => latent);
  const rows = {
    datasets: datasets.filter((row) =>
      matches(row.name, row.condition, row.pooled, domains.length > 1 ? row.domain : "", targets(row)),
    ),
    domains: domains.filter((row) => matches(row.name)),
  };
  if (latents.length <= COLUMNS_AT_A_GLANCE) return { ...rows, latents };
  const changed = new Set([...rows.datasets, ...rows.domains].flatMap((row) => row.changes.map(({ latent }) => latent)));
  const narrowed = latents.filter((name) => changed.has(name) || matches(name));
  return { ...rows, latents: narrowed.length ? narrowed : latents };
}
