"""A topology in a package of its own: one hub that leads to every node."""


def build(context, hub=0):
    return [hub] * context.n_nodes, list(range(context.n_nodes))
