"""Users' text in a CSV file, which a spreadsheet must not take for a formula."""

import re

# Where an apostrophe goes. A signed number or a telephone number is left as it is.
FORMULA = r"^(?=\s*(?:[=@]|[-+](?![\d\s.,()/%+-]*$|[\d.]+[eE][-+]?\d+$)))"


def inert(text: str) -> str:
    return re.sub(FORMULA, "'", text)
