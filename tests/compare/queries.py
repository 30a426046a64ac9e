"""Random options for `hydrant query`, from what a table holds."""

from random import Random

from records import ZONES, iso
from schemas import GRANULARITIES
from tables import Table


def make_condition(random: Random, table: Table, name: str) -> str:
    # Sorted, so that a seed asks the same whatever the order of the rows.
    values = sorted(str(value) for value in table.whole([name])[name].unique().to_pylist() if value is not None)
    return f"--where={name}={random.choice([*values, 'a'])}".replace("\0", "")


def make_query(random: Random, table: Table) -> list[str]:
    dimensions = [column.name for column in table.columns if column.role.endswith("dimension")]
    metrics = [column for column in table.columns if column.role.endswith("metric")]
    numbers = [column.name for column in metrics if not column.role.startswith("string")]
    options = [random.choice(["--format=json", "--format=json", "--json", "--format=csv", "--format=table"])]
    groups = dimensions
    if random.random() < 0.7:
        groups = random.sample(dimensions, min(len(dimensions), random.randint(0, 2)))
        options.append(f"--group-by={','.join(groups)}")
    if random.random() < 0.5:
        options.append(f"--granularity={random.choice(GRANULARITIES)}")
    if random.random() < 0.25:
        options.append(f"--time-zone={random.choice(ZONES)}")
    if random.random() < 0.25:
        # The earliest time of all, since the order of the files is not fixed.
        start = max(min(part["__time"][0].as_py() for part in table.parts) // 1000, 0) + random.choice([0, 1_800_000])
        options.append(f"--interval={iso(start)}/{random.choice(['PT1H', 'P1D', 'P1M'])}")
    if dimensions and random.random() < 0.4:
        names = random.choices(dimensions, k=random.randint(1, 2))
        options += [make_condition(random, table, name) for name in names]
    # Rounding noise in a sum of floats would decide the order of rows that tie.
    sortable = groups + [column.name for column in metrics if not column.is_float_sum]
    if numbers and random.random() < 0.3:
        above, below = random.choices(numbers, k=2)
        options.append(f"--ratio=ratio={above}/{below}")
        if above in sortable and below in sortable:
            sortable.append("ratio")
    if sortable and random.random() < 0.4:
        names = random.sample(sortable, min(len(sortable), random.randint(1, 2)))
        options.append("--order-by=" + ",".join(name + random.choice(["", ":desc"]) for name in names))
    if table.row_count > 10_000 or random.random() < 0.3:
        options.append(f"--limit={random.choice([0, 1, 5, 50, 2000])}")
    if random.random() < 0.15:
        options.append("--sql")
    if random.random() < 0.03:
        options.append(random.choice(["--where=nothing=1", "--order-by=nothing", "--ratio=r=m0"]))
    return options
