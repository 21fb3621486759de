"""Parsing for the formats that nest, with our limits and our errors."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from functools import cache

from lark import Lark, ParseTree, Token, UnexpectedCharacters, UnexpectedToken

from latentmap import limits
from latentmap.graph.draft import Draft

# Ports, subgraphs and the words of a long name also stand outside square brackets, so nodes are fewer than words.
_WORDS_A_NODE = 4


def parse(grammar: str, text: str, draft: Draft, hint: str) -> ParseTree:
    """The tree of `text`, under a lark grammar. `hint` is the fix that a syntax error offers."""
    parser = _parser(grammar).parse_interactive(text)
    opened: list[Token] = []
    words: set[str] = set()
    token, last_tokens = None, deque[Token](maxlen=3)
    try:
        for token in parser.iter_parse():
            last_tokens.append(token)
            if token in ("{", "["):
                opened.append(token)
                limits.require_at_most(len(opened), limits.NESTING, "levels of nesting", draft.place(token.line))
            elif token in ("}", "]"):
                del opened[-1:]
            elif token not in words and opened[-1:] != ["["]:
                words.add(token)
                nodes = len(words) // _WORDS_A_NODE
                limits.require_at_most(nodes, limits.LATENT_DIMENSIONS, "nodes", draft.place(token.line))
        tree: ParseTree = parser.feed_eof(token)  # type: ignore[no-untyped-call]
    except UnexpectedCharacters as error:
        cause = "a quotation mark is never closed" if error.char == '"' else f"unexpected {error.char!r}"
        raise draft.error(cause, hint, _runaway_quote(last_tokens) or error.line) from None
    except UnexpectedToken as error:
        if line := _runaway_quote(last_tokens):
            raise draft.error("a quotation mark is never closed", hint, line) from None
        if opened and not error.token:
            raise draft.error(f"this '{opened[-1]}' is never closed", hint, opened[-1].line) from None
        cause = f"unexpected {error.token[:40]!r}" if error.token.strip() else "this line ends too early"
        raise draft.error(cause, hint, error.token.line) from None
    return tree


def _runaway_quote(last_tokens: Iterable[Token]) -> int | None:
    """The line of a quotation mark that was only closed by the next one, on a later line."""
    return next((token.line for token in last_tokens if token.startswith('"') and "\n" in token), None)


def subtrees(tree: ParseTree, *rules: str) -> list[ParseTree]:
    """The children of `tree` that one of the `rules` made."""
    return [child for child in tree.children if not isinstance(child, Token) and child.data in rules]


def tokens(tree: ParseTree) -> list[Token]:
    """The children of `tree` that are tokens."""
    return [child for child in tree.children if isinstance(child, Token)]


@cache
def _parser(grammar: str) -> Lark:
    return Lark(grammar, parser="lalr", lexer="basic")
