"""Seeded awkward names and damaged texts."""

_PIECES = [*"ab1 _-/.,;:'\"\\#{}[]<>=&%$@+*|é睡→", "no", "null", "dag", "node", "graph", "->", "--", "//", "\t"]


def awkward_names(rng, count):
    names = {}
    while len(names) < count:
        if name := "".join(rng.choices(_PIECES, k=rng.randint(1, 4))).strip():
            names[name] = None
    return list(names)


def damaged(rng, text):
    for _ in range(rng.randint(1, 4)):
        start = rng.randrange(len(text) + 1)
        end = start + rng.choice([0, 1, 3, 20])
        insert = rng.choice(["", "\n", "\0", rng.choice(_PIECES), text[rng.randrange(len(text) + 1) :][:15]])
        text = text[:start] + insert + text[end:]
    return text
