"""Completion for bash and zsh."""

import shlex

from helptext import Command, Option, Program

BASH = """\
# bash completion for strayflow, generated from its --help.

_strayflow()
{
	local cur=${COMP_WORDS[COMP_CWORD]} prev=${COMP_WORDS[COMP_CWORD-1]} words= files=
	# bash splits --option=value into three words.
	if [[ $cur == = ]]; then
		cur=
	elif [[ $prev == = ]]; then
		prev=${COMP_WORDS[COMP_CWORD-2]}
	fi
	case "${COMP_WORDS[*]:1:COMP_CWORD-1} " in
@CASES@
	esac
	if [[ $files ]]; then
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen "$files" -- "$cur")
	else
		mapfile -t COMPREPLY < <(compgen -W "$words" -- "$cur")
	fi
}

complete -F _strayflow strayflow
"""

ZSH = """\
#compdef strayflow
# zsh completion for strayflow, generated from its --help.

local -a commands
case "${words[2,CURRENT-1]} " in
@CASES@
esac
"""


def _menus(program: Program) -> dict[str, dict[str, str]]:
    """For no word so far, and for each group such as "rules": the next words and what they do."""
    menus: dict[str, dict[str, str]] = {"": {}}
    for command in program.commands:
        first, _, second = command.name.partition(" ")
        menus[""][first] = f"the commands for {first}" if second else command.summary
        if second:
            menus.setdefault(first, {})[second] = command.summary
    return menus


def _choices(program: Program, option: Option) -> list[str]:
    """Only one option of those that take a LEVEL lists the levels."""
    if option.value != "LEVEL":
        return option.choices
    options = (other for command in program.commands for other in command.options)
    return next((o.choices for o in options if o.value == "LEVEL" and o.choices), [])


def _takes_files(command: Command) -> bool:
    return any(word in command.usage for word in ("FILE", "PATH"))


def _bash_value(program: Program, option: Option) -> str:
    if option.takes_path:
        return "files=-d" if option.value == "DIR" else "files=-f"
    if option.value == "IFACE":
        return 'words="any $(command ls /sys/class/net 2>/dev/null)"'
    return "words=" + shlex.quote(" ".join(_choices(program, option)))


def bash(program: Program) -> str:
    lines = []
    for command in program.commands:
        lines += [f"'{command.name} '*)", "\tcase $prev in"]
        for option in command.options:
            if option.value:
                lines.append(f"\t{'|'.join(option.spellings)}) {_bash_value(program, option)} ;;")
        names = " ".join(f"--{option.name}" for option in command.options)
        operands = "; [[ $cur == -* ]] || files=-f" * _takes_files(command)
        lines += [f"\t*) words='{names}'{operands} ;;", "\tesac ;;"]
    for group, menu in _menus(program).items():
        words = " ".join([*menu, "--help", *["--version"] * (not group)])
        lines.append(f"'{group} ') words='{words}' ;;")
    return BASH.replace("@CASES@", "\n".join("\t" + line for line in lines))


def _zsh_specs(program: Program, option: Option) -> list[str]:
    text = option.text.translate({ord(c): "\\" + c for c in "\\[]:"})
    if option.takes_path:
        action = "_files -/" if option.value == "DIR" else "_files"
    elif choices := _choices(program, option):
        action = f"({' '.join(choices)})"
    else:
        action = "_net_interfaces" if option.value == "IFACE" else " "
    value = option.value.replace(":", r"\:")
    return [
        f"*{word}{'=' if len(word) > 2 else '+'}[{text}]:{value}:{action}"
        if value
        else f"{word}[{text}]"
        for word in option.spellings
    ]


def zsh(program: Program) -> str:
    lines = []
    for command in program.commands:
        depth = len(command.name.split())
        specs = [spec for option in command.options for spec in _zsh_specs(program, option)]
        specs += ["*:file:_files"] * _takes_files(command)
        lines += [f"'{command.name} '*)", f"\tshift {depth} words; (( CURRENT -= {depth} ))"]
        lines += ["\t_arguments -S \\", *(f"\t\t{shlex.quote(s)} \\" for s in specs), "\t;;"]
    for group, menu in _menus(program).items():
        items = " ".join(shlex.quote(f"{word}:{text}") for word, text in menu.items())
        lines += [f"'{group} ')", f"\tcommands=({items})", "\t_describe command commands ;;"]
    return ZSH.replace("@CASES@", "\n".join(lines))
