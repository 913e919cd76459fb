"""Print random conditions with CPython's answers, one JSON line each, after a line with the state.

    python3 cpython_answers.py SEED COUNT > cpython_answers.jsonl

An answer is `str([value])`, or null where CPython raises. Left out is what the manual lists as different:
integers past 128 bits, `%` on text, the order of sets, `is` between equal numbers, and views of a dict.
"""

import json
import random
import sys
import warnings

STATE = {
    "n": 7,
    "price": 12.5,
    "name": " Größe: it's 3 ",
    "ok": False,
    "none": None,
    "tags": ["a", "B", "a"],
    "numbers": [3, -1.5, 2],
    "order": {"total": 250, "lines": [{"sku": "x"}], "note": ""},
}

# Each kind's leaves and forms. In a form, a capital between braces stands for an expression of that kind:
# N a number, I a small integer, S a string, L a sequence, D a dict, B a truth value, A anything.
LEAVES = {
    "I": "0 | 1 | 2 | 3 | -1 | -2 | -7 | True | state.n",
    "N": "0 | 1 | -3 | 10 | 25 | 0.0 | -0.0 | 0.1 | 0.5 | 2.5 | -1.5 | 2.675 | 1e16 | 1e-5 | 1e300 | 12345 | False"
    " | state.n | state.price | state.order.total | state['order']['total']",
    "S": "'' | 'a' | 'ab cd' | ' A,b,,c ' | '12' | '-1_000' | '1e3' | ' 2.50\\n' | 'nan' | 'straße ÉTÉ' | '北京' | '½'"
    " | '\"q\"' | 'x\\ty' | ',' | 'ΟΔΟΣ' | state.name | state.order.note | state.order.lines[0].sku",
    "L": "[] | () | [1, 2, 3] | (1, 'a') | ['b', 'a'] | [[1], [1, 0]] | [('k', 1)] | state.tags | state.numbers",
    "D": "{} | {'a': 1, 'b': [2]} | {1: 'x', 1.0: 'y', True: 'z'} | state.order",
    "B": "True | False | state.ok",
}
FORMS = {
    "I": "len({L}) | len({S}) | {S}.count({S}) | {S}.find({S}) | {L}.count({A}) | {L}.index({A}) | -{I}",
    "N": "{N} + {N} | {N} - {N} | {N} * {N} | {N} / {N} | {N} // {N} | {N} % {N} | {I} ** {I} | abs({N}) ** 0.5 | +{N}"
    " | abs({N}) | round({N}) | round({N}, {I}) | int({N}) | int({S}) | float({S}) | float({N}) | min({N}, {N})"
    " | max({N}, {N}, {N}) | {I}",
    "S": "{S} + {S} | {S} * {I} | {S}[{I}] | {S}[{I}:] | {S}[:{I}] | {S}[{I}:{I}:{I}] | {S}[::-1] | {S}.lower()"
    " | {S}.upper() | {S}.title() | {S}.capitalize() | {S}.casefold() | {S}.strip() | {S}.lstrip({S}) | {S}.rstrip()"
    " | {S}.replace({S}, {S}) | {S}.replace({S}, {S}, {I}) | {S}.join({L}) | {S}.removeprefix({S})"
    " | {S}.removesuffix({S}) | str({A})",
    "L": "{L} + {L} | {L} * {I} | {L}[{I}:{I}] | {L}[::{I}] | [{A}, {A}] | ({A},) | list({S}) | list({D}) | {S}.split()"
    " | {S}.split({S}) | {S}.split(None, {I}) | {S}.rsplit(None, {I}) | {S}.rsplit({S}, {I}) | list({D}.keys())"
    " | list({D}.values()) | list({D}.items())",
    "D": "dict({L}) | dict({D}) | { {S}: {A} }",
    "B": "{N} < {N} | {N} <= {N} < {N} | {N} == {N} | {S} > {S} | {L} >= {L} | {A} == {A} | {A} != {A} | {A} < {A}"
    " | {A} in {L} | {S} in {S} | {A} not in {D} | {A} in {1, 'a', None} | { {I}, {I} } <= {0, 1, 2} | {A} is None"
    " | {A} is not True | not {A} | bool({A}) | {S}.startswith({S}) | {S}.endswith(({S}, {S})) | {S}.isdigit()"
    " | {S}.isalpha() | {S}.isnumeric()",
    "A": "{A} and {A} | {A} or {A} | {A} if {A} else {A} | {L}[{I}] | {D}.get({S}) | {D}.get('total', {A}) | max({L})"
    " | min({S}) | {A} + {A} | {A} - {A} | len({A}) | state.gone | state.none | None",
}


class Dotted(dict[str, object]):
    """An object of the state: a dot reads a key, and a missing key is None."""

    def __getattr__(self, key: str) -> object:
        return self.get(key)


def expression(kind: str, depth: int, dice: random.Random) -> str:
    if kind == "A" and (depth == 0 or dice.random() < 0.7):
        return expression(dice.choice(list(LEAVES)), depth, dice)
    if kind != "A" and (depth == 0 or dice.random() < 0.15):
        return dice.choice(LEAVES[kind].split(" | "))
    form = dice.choice(FORMS[kind].split(" | "))
    for inner in FORMS:
        while "{" + inner + "}" in form:
            form = form.replace("{" + inner + "}", f"({expression(inner, depth - 1, dice)})", 1)
    return form


def main(seed: int, count: int) -> None:
    warnings.simplefilter("ignore")
    dice, state = random.Random(seed), json.loads(json.dumps(STATE), object_hook=Dotted)
    print(json.dumps(STATE, ensure_ascii=False))
    seen: set[str] = set()
    while len(seen) < count:
        source = expression(dice.choice(list(FORMS)), dice.randint(1, 3), dice)
        if source in seen or ("1e300" in source and ("int(" in source or "round(" in source)):
            continue
        seen.add(source)
        try:
            answer: str | None = str([eval(source, {"state": state})])
        except (ArithmeticError, LookupError, TypeError, ValueError):
            answer = None
        print(json.dumps([source, answer], ensure_ascii=False))


if __name__ == "__main__":
    main(int(sys.argv[1]), int(sys.argv[2]))
