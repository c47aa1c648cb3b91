"""Seeded random rules that use every construct of the language, for property tests."""

import pandas as pd

RELATIONS = ["<", "<=", "==", "!=", ">=", ">"]


def random_case(rng, n_features, whole_set=False):
    """Names, their attributes, and one to four rules that most sets of names can meet.

    `whole_set` adds what needs a table: correlation, vif, quality, missing and corr().
    """
    names = [f"{'ab'[j % 2]}_{j}" for j in range(n_features)]
    if n_features > 2:
        names[-1] = rng.choice(["Lot Area", "7", "not", names[-1]])
    rng.shuffle(names)
    panels = [rng.choice(["A", "B", "C", None]) for _ in names]
    panels[0] = "A"
    fees = {"A": 2.1, "B": rng.choice([0.75, 4]), "C": rng.choice([0, 1.5]), None: 0}
    attributes = pd.DataFrame(
        {
            "cost": [rng.randint(0, 500) / 100 for _ in names],
            "risk": [rng.randint(-2, 3) for _ in names],
            "group": panels,
            "fee": [fees[panel] for panel in panels],
            "tags": ["x;y", *(rng.choice(["x", "y", "y; z", None]) for _ in names[1:])],
            "delay": [1, *(rng.choice([1, 2, 5, None]) for _ in names[1:])],
        },
        index=names,
    )
    return names, attributes, _Writer(rng, names, panels, whole_set).rules()


class _Writer:
    def __init__(self, rng, names, panels, whole_set):
        self.rng, self.names, self.panels, self.whole_set = rng, names, panels, whole_set
        self.groups, self.families = [], []

    def pick(self, *makers):
        return self.rng.choice(makers)()

    def rules(self):
        lines = []
        if self.rng.random() < 0.3:
            lines.append(f"let core = {self.group()}")
            self.groups.append("core")
        if self.rng.random() < 0.2:
            lines.append(f"let kits = {self.family()}")
            self.families.append("kits")
        for at in range(self.rng.choice([1, 1, 2, 2, 3, 4])):
            label = f"rule{at}: " if self.rng.random() < 0.2 else ""
            lines.append(label + self.statement())
        return "\n".join(lines) + "\n"

    def statement(self):
        if self.whole_set and self.rng.random() < 0.3:
            return self.limit(self.rng.choice(["features", self.group()]))
        return self.pick(
            *[self.truth] * 5,
            self.budget,
            self.budget,
            self.loop,
            lambda: f"require {self.pick(self.feature, self.feature, self.few)}",
            lambda: f"forbid {self.pick(self.feature, self.few, self.both)}",
            lambda: f"forbid {self.feature()}, {self.feature()}",
            lambda: f"{self.group()} needs {self.pick(self.feature, self.few)}",
            lambda: f"prefer {self.weight()}: {self.truth(1)}",
        )

    def weight(self):
        return self.rng.choice(["0.02", "0.3", "1", "-0.25"])

    def limit(self, group):
        group = f"{{{group}}}"
        r = self.rng.choice(["0.1", "0.3", "0.5", "0.8"])
        return self.rng.choice(
            [
                f"correlation({group}) <= {r}",
                f"correlation({group}) < {r}",
                f"{r} >= correlation({group}, spearman)",
                f"vif({group}) <= {self.rng.choice(['1.1', '2', '5'])}",
                f"distance(cost, {group}) >= {self.rng.choice([0.5, 1, 2.25])}",
            ]
        )

    def loop(self):
        bodies = [
            "any(g)",
            "together(g)",
            "count(g) <= 1",
            "sum(cost, g) <= 5.5",
            f"g needs {self.feature()}",
            f"all(g) -> {self.truth(0)}",
            f"prefer {self.weight()}: any(g)",
            f"for h in {self.family()}: count(g & h) < 2",
            *([self.limit("g")] if self.whole_set else []),
        ]
        return f"for g in {self.family()}: {self.rng.choice(bodies)}"

    def budget(self):
        limit = self.rng.randint(200, 150 * len(self.names) + 200) / 100
        used = self.rng.choice(["sum(cost)", "sum(cost) + sum(fee, by(group))"])
        return self.rng.choice(
            [f"{used} <= {limit}", f"{limit} > {used}", f"1 <= {used} <= {limit}"]
        )

    def truth(self, depth=2):
        if depth == 0 or self.rng.random() < 0.2:
            function = self.rng.choice(["any", "all", "none", "together"])
            return self.pick(self.feature, lambda: f"{function}({self.group()})")

        def part():
            return f"({self.truth(depth - 1)})"

        def joined(operator, n):
            return f" {operator} ".join(part() for _ in range(n))

        return self.pick(
            lambda: f"not {part()}",
            lambda: joined(self.rng.choice(["and", "or", "or", "->"]), self.rng.choice([2, 2, 3])),
            lambda: joined(self.rng.choice(["xor", "<->", "->"]), 2),
            lambda: f"{part()} or not {part()} and {part()}",
            lambda: self.comparison(depth - 1),
            lambda: self.comparison(depth - 1),
        )

    def comparison(self, depth):
        relation = self.rng.choice(RELATIONS)
        return self.pick(
            lambda: f"count({self.group()}) {relation} {self.rng.randint(1, 2)}",
            lambda: f"{self.number(depth)} {relation} {self.rng.choice(['1', '2', '2.5'])}",
            lambda: f"{self.number(depth)} {relation} {self.number(depth)}",
            lambda: f"1 <= {self.number(depth)} < {self.rng.randint(3, 9)}",
        )

    def number(self, depth):
        simple = [
            lambda: f"count({self.group()})",
            lambda: f"count({self.family()})",
            lambda: f"sum({self.attribute()})",
            lambda: f"sum({self.attribute()}, {self.group()})",
            lambda: "sum(fee, by(group))",
            lambda: f"{self.feature()} + {self.feature()}",
            lambda: f"1 * ({self.truth(depth)})",
        ]
        compound = [
            lambda: f"{self.number(depth - 1)} {self.rng.choice('+-')} ({self.number(depth - 1)})",
            lambda: f"{self.rng.choice(['2', '0.5', '-1'])} * ({self.number(depth - 1)})",
            lambda: f"-({self.number(depth - 1)}) * 1.5 + 4",
        ]
        return self.pick(*simple, *(compound if depth else []))

    def attribute(self):
        given = ["cost", "cost", "risk", "cost - fee", "2 * cost + risk", "cost * risk", "-risk"]
        return self.rng.choice(given + (["quality", "missing"] if self.whole_set else []))

    def test(self):
        tests = [
            f"{self.attribute()} + 0 {self.rng.choice(RELATIONS)} "
            f"{self.rng.choice(['0', '1', '2.5'])}",
            f'(group {self.rng.choice(["==", "!="])} "{self.value()}" and not blank(group))',
            'tags == "y"',
            "(1 < delay <= 5 and not blank(delay))",
            "cost > risk",
        ]
        if self.whole_set:
            tests += ["quality > 0.05", "missing < 0.1", f"corr({self.feature()}) > 0.3"]
        first, second = self.rng.sample(tests, 2)
        return self.rng.choice(
            [first, f"not {first}", f"{first} and {second}", f"{first} or {second}"]
        )

    def value(self):
        value = self.rng.choice("AB")
        return value if value in self.panels else "A"

    def feature(self):
        name = self.rng.choice(self.names)
        return name if "_" in name else f"`{name}`"

    def few(self):
        return f"{{{self.feature()}, {self.feature()}}}"

    def both(self):
        return f"{self.group(0)} & {self.few()}"

    def group(self, depth=1):
        if self.groups and self.rng.random() < 0.4:
            return self.rng.choice(self.groups)
        if depth and self.rng.random() < 0.25:
            return f"{{{self.group(0)}}} {self.rng.choice('|&-')} {self.group(0)}"
        return self.pick(
            self.feature,
            self.few,
            lambda: "features",
            lambda: '"a_*"',
            lambda: r"/_[0-3]$/",
            lambda: f'{{{self.feature()}, "?_0"}}',
            lambda: f"where({self.test()})",
            lambda: f"where({self.test()})",
        )

    def family(self):
        if self.families and self.rng.random() < 0.5:
            return self.rng.choice(self.families)
        listed = f"[{self.group()}, {self.few()}]"
        return self.rng.choice(["by(group)", "by(tags)", "by(delay)", "by(/^([ab])_/)", listed])
