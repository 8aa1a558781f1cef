"""The reference page of options: `python -m kmeans_spark.pipeline.reference > docs/options.md`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from kmeans_spark.options import Option
from kmeans_spark.pipeline.config.commands import COMMANDS
from kmeans_spark.pipeline.config.request import placeholder

_INTRODUCTION = """\
# Options

Every option is a flag, and a key of the same name in the TOML file given by `--config`. Flags win
over the file. A switch such as `--header` has the opposite `--no-header`, and is `true` or `false`
in TOML. A list is `a,b,c` in a flag, with `"` around a name that holds a comma, and an array in
TOML. Relative paths start from the working directory.

This page is made from the declarations in the code, by
`python -m kmeans_spark.pipeline.reference > docs/options.md`."""


def page() -> str:
    parts = [_INTRODUCTION, "## Commands"]
    parts.append(_table(["command", "does"], ([f"`{n}`", c.summary] for n, c in COMMANDS.items())))
    groups = {k: v for command in COMMANDS.values() for k, v in command.job_options().items()}
    for title, options in groups.items():
        users = [f"`{n}`" for n, command in COMMANDS.items() if title in command.job_options()]
        rows = (_row(option) for option in options)
        parts += [f"## {title}", f"For {', '.join(users)}."]
        parts.append(_table(["option", "default", "meaning"], rows))

    algorithms = COMMANDS["train"].estimator_options()
    takers: dict[tuple[str, ...], list[str]] = {}
    for algorithm, options in algorithms.items():
        for option in options:
            takers.setdefault((option.name, *_row(option)), []).append(algorithm)
    parts.append("## Algorithms")
    parts.append(
        f"`--algorithm` is one of {', '.join(f'`{name}`' for name in algorithms)}."
        " The second column is the name of the same parameter in the library."
    )
    lines = []
    for (parameter, flag, default, meaning), names in takers.items():
        scope = "all" if len(names) == len(algorithms) else ", ".join(names)
        lines.append([flag, f"`{parameter}`", scope, default, meaning])
    parts.append(_table(["option", "parameter", "algorithms", "default", "meaning"], lines))
    for name, command in COMMANDS.items():
        if command.own_estimator:
            rows = (_row(option) for option in command.estimator_options()[command.own_estimator])
            parts += [f"## {command.own_estimator}", f"For `{name}`."]
            parts.append(_table(["option", "default", "meaning"], rows))
    return "\n\n".join(parts) + "\n"


def _row(option: Option[Any]) -> list[str]:
    default = str(option.default).lower() if option.kind is bool else str(option.default)
    choices = f" One of {', '.join(f'`{c}`' for c in option.choices)}." if option.choices else ""
    flag = f"--{option.flag}" if option.kind is bool else f"--{option.flag} {placeholder(option)}"
    return [
        f"`{flag}`",
        "" if option.default in (None, ()) else f"`{default}`",
        option.doc + choices,
    ]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in line) + " |"
        for line in lines
    )


if __name__ == "__main__":
    print(page(), end="")
