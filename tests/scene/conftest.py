import os
import random
import re

import pytest

JUNK = [
    "",
    "0",
    "-1",
    "1e400",
    "1e-320",
    "1e11",
    "nan",
    ".inf",
    "null",
    "[]",
    "{}",
    "[",
    "}",
    ":",
    "\n",
    "\t",
]
JUNK += ["\0", '"', "<", "&a", "*a", "!!x", "? [a]", "- ", "é", "=", "#", "---", "9" * 5000, '"\\U99999999"']
JUNK += ["%YAML 3.0\n", "%YAML 1.7\n---\n", '"\\ud800"', '"\\0"', "<<: 1", "²", "٣"]


@pytest.fixture
def damaged():
    """Yields `count` texts, each a sample with a few tokens replaced. TILEDET_FUZZ multiplies the count."""

    def generate(samples, count):
        rng = random.Random(0)
        for _ in range(count * int(os.environ.get("TILEDET_FUZZ", 1))):
            tokens = re.findall(r"[\w.+-]+|\s+|.", rng.choice(samples))
            for _ in range(rng.randint(1, 3)):
                tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([JUNK, tokens]))
            yield "".join(tokens)

    return generate
