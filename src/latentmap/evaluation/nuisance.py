"""The fragile proofs of a model's map, which the size of its nuisance block must not hide."""

from __future__ import annotations

from latentmap.identification.objections import Caveat, is_quick
from latentmap.identification.proof import Pair
from latentmap.identification.result import DisentanglementMap, identify
from latentmap.study.nuisance import without_nuisance


def searched(result: DisentanglementMap) -> DisentanglementMap:
    """The map without the block, if it is only the block's size that rules out the full search for fragile proofs."""
    plain = without_nuisance(result.study)
    return identify(plain) if is_quick(plain) and not is_quick(result.study) else result


def fragile_proofs(result: DisentanglementMap, plain: DisentanglementMap) -> dict[Pair, Caveat]:
    """Those of a model's map, with those that the `searched` one adds."""
    added = {pair: caveat for pair, caveat in plain.caveats.items() if result.is_disentangled(*pair)}
    return {**added, **result.caveats}
