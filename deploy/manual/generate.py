"""generate.py BINARY FOLDER DATE: writes the manual pages and the shells' completion."""

import sys
from pathlib import Path

import completion
import helptext
import manpage


def main(binary: str, folder: str, date: str) -> None:
    try:
        program = helptext.read(binary)
    except helptext.HelpError as error:
        sys.exit(f"{binary} --help: {error}")
    files = {
        "strayflow.1": manpage.main_page(program, date),
        "strayflow.bash": completion.bash(program),
        "strayflow.zsh": completion.zsh(program),
    }
    for command in program.commands:
        files[f"{manpage.page_name(command)}.1"] = manpage.command_page(program, command, date)
    for name, text in files.items():
        Path(folder, name).write_text(text)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
