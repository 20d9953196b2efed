"""The command line: parse, call, print. Commands import their work lazily, so `--help` stays instant."""

import sys
import traceback
from importlib import import_module

import click

from tapewright.errors import UsageError

_COMMANDS = {
    "run": "run.run",
    "check": "check.check",
    "fix": "fix.fix",
    "explain": "explain.explain",
    "train": "agents.train",
    "eval": "agents.evaluate",
    "play": "agents.play",
    "plot": "tools.plot",
    "export": "tools.export",
    "sweep": "tools.sweep",
}


class _Commands(click.Group):
    """In the order above, each imported when it is needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:  # Click suggests the nearest among those that are loaded
            self.commands = {name: _load(name) for name in _COMMANDS}
            return None
        return _load(cmd_name)


def _load(name: str) -> click.Command:
    module, function = _COMMANDS[name].split(".")
    command: click.Command = getattr(import_module(f"{__name__}.{module}"), function)
    return command


app = _Commands(
    help="Find why a PyTorch or TensorFlow training loop does not learn, and train agents that do.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
click.version_option(package_name="tapewright")(app)


def main() -> None:
    try:
        sys.exit(app(prog_name="tapewright", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
    except click.Abort:  # Ctrl-C; Click's own status for it would read as "findings"
        sys.exit(130)
    except UsageError as error:
        print(f"error: {error}", file=sys.stderr)
    except Exception:
        traceback.print_exc()
        print("error: tapewright itself failed; please report the traceback above", file=sys.stderr)
    sys.exit(2)
