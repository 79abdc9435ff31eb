"""Seeded queries of a few hops, with conditions anywhere, since the engine's plans vary by them."""

import random
from itertools import pairwise


def random_query(seed):
    choices = random.Random(seed)
    labels, arrows, numbers = ["Node"], [], []
    for n in range(choices.randint(2, 3)):
        if labels[-1] == "Item":
            label, arrow, number = (
                "Node",
                choices.choice(["-[{}:MAPS_TO]->", "-[{}]->"]),
                "{}.error",
            )
        elif choices.random() < 0.2:
            label, arrow, number = "Item", "<-[{}:MAPS_TO]-", "{}.error"
        elif choices.random() < 0.15:
            label, arrow, number = "Node", "-[{}:LINK*1..2]->", "size({}) / 3.0"
        else:
            ways = ["-[{}:LINK]->", "-[{}]->", "<-[{}:LINK]-", "-[{}:LINK]-"]
            label, arrow, number = "Node", choices.choice(ways), "{}.weight"
        labels.append(label)
        arrows.append(arrow.format(f"e{n}"))
        numbers.append(number.format(f"e{n}"))

    def condition(first, last):
        new, any_edge = choices.choice(numbers[first:last]), choices.choice(numbers[:last])
        a, b = (f"v{n}" for n in choices.sample(range(last + 1), 2))
        node = choices.choice([n for n in range(last + 1) if labels[n] == "Node"])
        return choices.choice(
            [
                f"{new} > 0.4",
                f"{new} * 2 > 1",
                f"{new} <= {any_edge}",
                f"{a} <> {b}",
                f"{a}.map = 'a'",
                "v0.id > 0",
                f"NOT EXISTS {{ (v{node})<-[:MAPS_TO]-(:Item {{age: 40}}) }}",
            ]
        )

    text, end = "", len(arrows)
    for first, last in pairwise(sorted({0, choices.randint(1, end), end})):
        text += choices.choice(["", "WITH * ", "OPTIONAL "]) if first else ""
        text += f"MATCH (v{first})" if first else "MATCH (v0:Node)"
        text += "".join(f"{arrows[n]}(v{n + 1}:{labels[n + 1]})" for n in range(first, last))
        conditions = [condition(first, last) for _ in range(choices.randint(0, 3))]
        text += f" WHERE {' AND '.join(conditions)} " if conditions else " "
    returned = [
        "count(*)",
        f"v0.id, v{end}.id",
        f"v1.id, count(v{end})",
        f"DISTINCT v1.id, v{end}.id",
    ]
    return f"{text}RETURN {choices.choice(returned)}"
