#!/bin/sh
# install.sh install BUILD_FOLDER | uninstall, for make, which sets DESTDIR, PREFIX and SYSCONFDIR.
set -eu
umask 022

root=$DESTDIR$PREFIX
etc=$DESTDIR$SYSCONFDIR
defaults=$root/share/strayflow/defaults

# These go into a systemd unit, a manual page and sed's expressions as they are.
for path in "$PREFIX" "$SYSCONFDIR"; do
	case $path in
	"" | [!/]* | *[!A-Za-z0-9/._+-]*)
		echo "'$path': PREFIX and SYSCONFDIR must be absolute paths of letters, digits" \
			"and . _ + -" >&2
		exit 2
		;;
	esac
done

# put SOURCE TARGET
put() {
	install -D -m 644 "$1" "$2"
	sed -i "s|@PREFIX@|$PREFIX|g; s|@SYSCONFDIR@|$SYSCONFDIR|g" "$2"
}

# settings NAME TARGET MODE: a file that was edited stays, and one that was not is brought up to date.
settings() {
	if [ -e "$2" ] && ! cmp -s "$2" "$defaults/$1"; then
		echo "Keeping $2; the default is $defaults/$1"
	else
		install -D -m "$3" "deploy/system/$1" "$2"
	fi
	put "deploy/system/$1" "$defaults/$1"
}

remove_settings() {
	if cmp -s "$2" "$defaults/$1"; then
		rm "$2"
	elif [ -e "$2" ]; then
		echo "Keeping $2, which was edited"
	fi
}

# Whole folders go, so that a rule or a page that was withdrawn does not linger.
remove_shipped() {
	rm -rf "$root/share/strayflow/rules" "$root/share/doc/strayflow"
	rm -f "$root/share/man/man1/strayflow.1" "$root/share/man/man1"/strayflow-*.1
}

is_this_system() {
	[ -z "$DESTDIR" ] && [ "$SYSCONFDIR" = /etc ] && [ "$(id -u)" -eq 0 ]
}

set_up_system() {
	if ! command -v systemd-sysusers >/dev/null; then
		echo "There is no systemd-sysusers, so the user strayflow was not made. See" \
			"$root/share/doc/strayflow/docs/guide/install.md"
		return
	fi
	systemd-sysusers "$root/lib/sysusers.d/strayflow.conf"
	systemd-tmpfiles --create "$root/lib/tmpfiles.d/strayflow.conf"
	[ ! -d /run/systemd/system ] || systemctl daemon-reload
	echo "To start it, now and at boot: systemctl enable --now strayflow"
}

install_all() {
	remove_shipped
	install -D -m 755 "$1/strayflow" "$root/bin/strayflow"
	find rules -type f | while read -r file; do
		install -D -m 644 "$file" "$root/share/strayflow/$file"
	done
	install -D -m 644 -t "$root/share/doc/strayflow" README.md
	find docs -type f -exec install -D -m 644 {} "$root/share/doc/strayflow/{}" \;
	for page in "$1"/manual/*.1; do
		put "$page" "$root/share/man/man1/${page##*/}"
	done
	put "$1/manual/strayflow.bash" "$root/share/bash-completion/completions/strayflow"
	put "$1/manual/strayflow.zsh" "$root/share/zsh/site-functions/_strayflow"
	put deploy/system/strayflow.service "$root/lib/systemd/system/strayflow.service"
	put deploy/system/sysusers.conf "$root/lib/sysusers.d/strayflow.conf"
	put deploy/system/tmpfiles.conf "$root/lib/tmpfiles.d/strayflow.conf"
	mkdir -p "$etc/strayflow/rules.d"
	settings strayflow.yml "$etc/strayflow/strayflow.yml" 600
	settings logrotate.conf "$etc/logrotate.d/strayflow" 644
	echo "Installed $root/bin/strayflow"
	! is_this_system || set_up_system
}

uninstall_all() {
	unit=$root/lib/systemd/system/strayflow.service
	if is_this_system && [ -e "$unit" ] && [ -d /run/systemd/system ]; then
		systemctl disable --now strayflow.service
	fi
	remove_settings strayflow.yml "$etc/strayflow/strayflow.yml"
	remove_settings logrotate.conf "$etc/logrotate.d/strayflow"
	remove_shipped
	rm -rf "$defaults"
	rm -f "$root/bin/strayflow" "$unit" "$root/lib/sysusers.d/strayflow.conf" \
		"$root/lib/tmpfiles.d/strayflow.conf" "$root/share/zsh/site-functions/_strayflow" \
		"$root/share/bash-completion/completions/strayflow"
	for folder in "$root/share/strayflow" "$etc/strayflow/rules.d" "$etc/strayflow"; do
		[ ! -d "$folder" ] || rmdir --ignore-fail-on-non-empty "$folder"
	done
}

case $1 in
install) install_all "$2" ;;
uninstall) uninstall_all ;;
*) exit 2 ;;
esac
