"""What the labels of a screen's conditions say: which are combinations, guides of one gene, or a feature's name."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence

_JOINS = re.compile(r"[+|;_]")
_MOST_PIECES = 12  # a longer label is no combination that anyone ran
_MARK = r"(?:sg|g|guide|gRNA|sgRNA|sh|si)"
# STAT1g2, STAT1_sg2, sgSTAT1-2. A bare digit, as in STAT1_2, marks a guide only after the name of a feature.
_GUIDES = re.compile(rf"(?P<gene>.+?)(?:(?<=[A-Z\d]){_MARK}|[-_.](?i:(?!G\d){_MARK}|(?-i:g)))[-_.]?\d{{1,2}}")
_PREFIXED = re.compile(r"(?:sg|sh|si)[-_]?(?!RNA[-_.#]\d+$)(?P<gene>[A-Z].*?)[-_.#]\d{1,2}")  # sgRNA_1 names no gene
_NUMBERED = re.compile(r"(?P<gene>.+?)[-_.#]\d")


def parts_of(label: str, alone: Collection[str]) -> tuple[str, ...]:
    """The names in `alone` that the label joins with +, |, ; or _. There are none if it is no such combination.

    >>> parts_of("IL_2 + TNF", ["IL_2", "TNF"]), parts_of("CD4+", ["CD4"])
    (('IL_2', 'TNF'), ())
    """
    joins = [match.start() for match in _JOINS.finditer(label)]

    def splits(start: int) -> Iterator[tuple[str, ...]]:
        if start and (last := label[start:].strip()) in alone:
            yield (last,)
        for end in reversed(joins):  # the longest part first
            if end > start and (part := label[start:end].strip()) in alone:
                yield from ((part, *rest) for rest in splits(end + 1))

    return next(splits(0), ()) if len(joins) < _MOST_PIECES else ()


def combinations(names: Iterable[str]) -> dict[str, tuple[str, ...]]:
    """Each name that joins others which were also run alone, with these parts.

    >>> combinations(["A", "B", "C", "A|B", "A|B|C", "A+D"])
    {'A|B': ('A', 'B'), 'A|B|C': ('A', 'B', 'C')}
    """
    known = dict.fromkeys(names)
    alone = {name for name in known if not parts_of(name, known)}
    found = {name: tuple(dict.fromkeys(parts_of(name, alone))) for name in known if name not in alone}
    return {name: parts for name, parts in found.items() if len(parts) > 1}


def gene_of(guide: str, features: Collection[str] = ()) -> str:
    """The gene that a guide is named after. Any other label is given back as it is.

    >>> [gene_of(name, ["TP53"]) for name in ["STAT1g2", "Stat1_sg1", "sgIRF1-3", "TP53_2", "drug_2", "drug2", "ATG5"]]
    ['STAT1', 'Stat1', 'IRF1', 'TP53', 'drug_2', 'drug2', 'ATG5']
    >>> gene_of("sgRNA_1"), gene_of("siRNASEL-1")
    ('sgRNA_1', 'RNASEL')
    >>> gene_of("phase_G1"), gene_of("TNF_24", ["TNF"]), gene_of("Tp53_g2")
    ('phase_G1', 'TNF_24', 'Tp53')
    """
    if guide in features:
        return guide
    if match := _GUIDES.fullmatch(guide) or _PREFIXED.fullmatch(guide):
        return match["gene"]
    return match["gene"] if (match := _NUMBERED.fullmatch(guide)) and match["gene"] in features else guide


def own_features(conditions: Iterable[str], features: Sequence[str]) -> dict[str, list[int]]:
    """For each condition that is named after features, as a knockout is after its gene: the places of these.

    >>> own_features(["STAT1", "IRF1g2+ctrl", "JAK2_KO", "DMSO"], ["IRF1", "STAT1", "JAK2"])
    {'STAT1': [1], 'IRF1g2+ctrl': [0], 'JAK2_KO': [2]}
    """
    places = {name: place for place, name in enumerate(features)}
    found = {}
    for condition in conditions:
        whole = gene_of(condition, places)
        genes = [whole] if whole in places else [gene_of(part.strip(), places) for part in _JOINS.split(condition)]
        if own := sorted({places[gene] for gene in genes if gene in places}):
            found[condition] = own
    return found
