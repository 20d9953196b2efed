"""`tapewright fix`."""

import click

from tapewright.cli.options import THE_REST_IS_THE_SCRIPTS, count_option, script_arguments


@click.command(context_settings=THE_REST_IS_THE_SCRIPTS)
@click.argument("target", metavar="SCRIPT")
@script_arguments
@click.option("-m", "module", is_flag=True, help="Run a module, as python -m does.")
@click.option("--write", is_flag=True, help="Apply the patch if it is verified.")
@count_option("--max-steps", "Stop each trial after N training steps.", default=100)
@count_option("--timeout", "Give up on a trial after N seconds.", default=600, most=10**6)
@click.option("--allow-network", is_flag=True, help="Let trials download, upload and reach local servers.")
@click.option("--no-isolation", is_flag=True, help="Let trials change your files and use the network.")
def fix(
    target: str,
    arguments: tuple[str, ...],
    module: bool,
    write: bool,
    max_steps: int,
    timeout: int,
    allow_network: bool,
    no_isolation: bool,
) -> int:
    """Propose a patch for a script's findings, and verify it. This runs it several times, in isolation.

    SCRIPT may be a notebook.
    """
    from tapewright.fix import command
    from tapewright.fix.trials import Script, Trials
    from tapewright.settings.silencing import Silencer

    Silencer()  # bad settings are refused here, and not inside every trial
    with Trials(isolated=not no_isolation, network=allow_network) as trials:
        return command.fix(Script(target, arguments, max_steps, timeout, module), trials, write=write)
