"""Ways to rewrite a program that leave its meaning alone. Each changes a syntax tree in place."""

import ast
import copy
import re

_SIGNS = (ast.Add, ast.Sub)
_NOT_NUMBERS = re.compile(r"weights|variables|\.layers|^[\[(]|['\"]|shape")


def _replace(tree, chance, change):
    """Offer each expression to `change`, inner ones first, with the statement that holds it."""

    class Replacer(ast.NodeTransformer):
        def visit(self, node):
            if isinstance(node, ast.stmt):
                outer, self.statement = self.statement, node
                self.generic_visit(node)
                self.statement = outer
                return node
            self.generic_visit(node)
            is_chosen = isinstance(node, ast.expr) and chance.random() < 0.7
            return (is_chosen and change(node, self.statement)) or node

    replacer = Replacer()
    replacer.statement = None
    replacer.visit(tree)


def _is_arithmetic(node, ops):
    if not isinstance(node, ast.BinOp) or not isinstance(node.op, ops):
        return False
    sides = [side for side in (node.left, node.right) if not isinstance(side, ast.BinOp | ast.Call)]
    return not any(_NOT_NUMBERS.search(ast.unparse(side)) for side in sides)


def brackets(tree, chance):
    def change(node, _):
        if _is_arithmetic(node, _SIGNS) and _is_arithmetic(node.left, _SIGNS):
            inner = ast.Add() if type(node.op) is type(node.left.op) else ast.Sub()
            return ast.BinOp(node.left.left, node.left.op, ast.BinOp(node.left.right, inner, node.right))
        return None

    _replace(tree, chance, change)


def operand_order(tree, chance):
    def change(node, _):
        return _is_arithmetic(node, (ast.Add, ast.Mult)) and ast.BinOp(node.right, node.op, node.left)

    _replace(tree, chance, change)


def minus_as_plus(tree, chance):
    def change(node, _):
        return _is_arithmetic(node, ast.Sub) and ast.BinOp(
            node.left, ast.Add(), ast.UnaryOp(ast.USub(), node.right)
        )

    _replace(tree, chance, change)


def sum_through_mean(tree, chance):
    def mean_of(node):
        is_mean = isinstance(node, ast.Call) and ast.unparse(node.func) == "tf.reduce_mean"
        return node.args[0] if is_mean and len(node.args) == 1 and not node.keywords else None

    def change(node, _):
        if _is_arithmetic(inside := mean_of(node), _SIGNS):
            sides = [inside.left, inside.right]
            means = [s if isinstance(s, ast.Constant) else ast.Call(node.func, [s], []) for s in sides]
            return ast.BinOp(means[0], inside.op, means[1])
        return None

    _replace(tree, chance, change)


def renaming(tree, chance):
    nodes = list(ast.walk(tree))
    own = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    functions = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
    parameters = [parameter for function in functions for parameter in function.args.args]
    own |= {function.name for function in functions} | {parameter.arg for parameter in parameters}
    # A name that is also a keyword, an attribute or an import is part of an interface.
    others = [node for node in nodes if node not in functions and node not in parameters]
    own -= {getattr(node, field, None) for node in others for field in ("arg", "attr", "name", "asname")}
    own -= {name for node in nodes if isinstance(node, ast.Global | ast.Nonlocal) for name in node.names}
    members = [each for node in nodes if isinstance(node, ast.ClassDef) for each in node.body]
    own -= {getattr(target, "id", None) for each in members for target in getattr(each, "targets", ())}
    prefix = chance.choice(["v", "größe", "値_", "model_", "loss_fn_"])
    names = {name: f"{prefix}{index}" for index, name in enumerate(sorted(own))}
    for node in nodes:
        field = "id" if isinstance(node, ast.Name) else "name" if node in functions else "arg"
        if (field != "arg" or node in parameters) and getattr(node, field) in names:
            setattr(node, field, names[getattr(node, field)])


def unrelated_statements(tree, chance):
    lines = ["unrelated = None", "if unrelated is None: unrelated = len('tf.keras')", "print(end='')"]
    for node in list(ast.walk(tree)):
        if isinstance(node, ast.FunctionDef | ast.With | ast.For | ast.Module):
            position = chance.randrange(len(node.body))
            node.body[position:position] = ast.parse("\n".join(lines)).body


def helper_pulled_out(tree, chance):
    helpers = []

    def change(node, statement):
        if not _is_arithmetic(node, (*_SIGNS, ast.Mult)):
            return None
        name = f"pulled_out_{len(helpers)}_{chance.randrange(10**6)}"
        (helper,) = ast.parse(f"def {name}(one, other): return one").body
        helper.body[0].value = ast.BinOp(ast.Name("one", ast.Load()), node.op, ast.Name("other", ast.Load()))
        helper.body[0].origin = getattr(statement, "origin", None)
        helpers.append(helper)
        return ast.Call(ast.Name(name, ast.Load()), [node.left, node.right], [])

    _replace(tree, chance, change)
    tree.body[:0] = helpers


def helper_inlined(tree, chance):
    """Those that only return arithmetic of their arguments, where they are given plain names."""
    arithmetic = (ast.BinOp, ast.UnaryOp, ast.Name, ast.Constant, ast.operator, ast.unaryop, ast.Load)
    helpers = {
        node.name: node
        for node in tree.body
        if isinstance(node, ast.FunctionDef)
        and not node.decorator_list
        and isinstance(node.body[0], ast.Return)
        if all(isinstance(part, arithmetic) for part in ast.walk(node.body[0].value))
    }

    def change(node, _):
        helper = isinstance(node, ast.Call) and helpers.get(ast.unparse(node.func))
        if (
            not helper
            or len(node.args) != len(helper.args.args)
            or not all(isinstance(a, ast.Name) for a in node.args)
        ):
            return None
        given = {
            parameter.arg: value.id for parameter, value in zip(helper.args.args, node.args, strict=True)
        }
        body = copy.deepcopy(helper.body[0].value)
        for name in (part for part in ast.walk(body) if isinstance(part, ast.Name)):
            name.id = given.get(name.id, name.id)
        return body

    _replace(tree, chance, change)


REWRITES = [
    *(brackets, operand_order, minus_as_plus, sum_through_mean),
    *(renaming, unrelated_statements, helper_pulled_out, helper_inlined),
]
_COMMENTS = [
    "gradient_override_map is gone",
    "import tf_keras, or tf.keras",
    "def predict(self): net.trainable_variables",
    "if grads is None: model.fit(x, epochs=1)",
    "np.mean(x.numpy())",
]


def rewritten(source, rewrites, chance):
    """The new source, with comments added, and for each of its lines the original statement's first line."""
    tree = ast.parse(source)
    remarks = copy.copy(chance)  # so that a rewrite which finds nothing to change gives the same text
    for statement in _statements(tree):
        statement.origin = statement.lineno
    for rewrite in rewrites:
        rewrite(tree, chance)
    text = ast.unparse(ast.fix_missing_locations(tree))
    pairs = zip(_statements(tree), _statements(ast.parse(text)), strict=True)
    origins = {new.lineno: getattr(old, "origin", None) for old, new in pairs}
    is_code = '"""' not in text.partition("import")[2]
    lines = [
        line + f"  # {remarks.choice(_COMMENTS)}" * (is_code and "=" in line) for line in text.split("\n")
    ]
    return "\n".join(lines) + "\n", origins


def _statements(tree):
    found = []
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):  # no expression holds a statement
        for node in getattr(tree, field, ()):
            found += [node] * isinstance(node, ast.stmt) + _statements(node)
    return found
