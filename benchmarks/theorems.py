"""What earlier theorems give in the paper's synthetic settings (its section 5.1.4).

python -m benchmarks.theorems
"""

import latentmap as lm
from benchmarks.harness import print_table
from benchmarks.learner import SETTINGS


def wendong(study):
    """Needs no confounding, and for each latent a dataset that changes it alone."""
    alone = {latent for name in study.datasets if len(changes := study.changes(name)) == 1 for latent in changes}
    if study.graph.bidirected:
        return "nothing: confounded"
    missing = [latent for latent in study.latents if latent not in alone]
    return f"nothing: no single change of {', '.join(missing)}" if missing else "up to ancestors"


def zhang(study):
    """Needs no confounding, and 2n + |edges of the Markov network| + 1 distributions."""
    needed = 2 * len(study.latents) + len(lm.paper.markov_network(study.graph)) + 1
    if study.graph.bidirected:
        return "nothing: confounded"
    return (
        f"nothing: {len(study.regimes)} of {needed} datasets"
        if len(study.regimes) < needed
        else "up to intimate neighbours"
    )


def main():
    lines = []
    for setting in SETTINGS:
        study = lm.example(setting)
        pairs, result = study.goal_pairs("all"), lm.identify(study)
        proved = sum(result.is_disentangled(*pair) for pair in pairs)
        lines.append([setting, wendong(study), zhang(study), f"{proved} of {len(pairs)} pairs"])
    print_table(["Study", "Wendong et al. 2023", "Zhang et al. 2024", "latentmap"], lines)


if __name__ == "__main__":
    main()
