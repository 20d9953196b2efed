"""Write the table afresh: python -m tools.torch_table"""

import torch

from tapewright.frameworks.torch.library.table import PATH
from tools.torch_table import classes, functions

rows = {name: row for name in functions.names() if (row := functions.measure(name))}
rows |= {name: row for name in classes.names() if (row := classes.measure(name))}
lines = [f"torch {torch.__version__.partition('+')[0]}", *(f"{n}\t{row}" for n, row in sorted(rows.items()))]
PATH.write_text("\n".join(lines) + "\n", encoding="utf-8")
print(f"{len(rows)} rows")
