#!/bin/sh
# run.sh FOLDER PACKAGE [PYTEST_OPTION]...
# Boots a Debian of this host's release, with no network device, and runs tests/vm in it.
# VM_KERNEL names the .deb of another kernel to boot. FOLDER keeps what was downloaded.
set -eu
PATH=$PATH:/usr/sbin:/sbin

folder=$1 package=$2
shift 2
root=$folder/root
guest_packages="systemd systemd-sysv udev dbus kmod iproute2 logrotate openssl redis-server
	python3-pytest python3-requests"

if [ "$(id -u)" -ne 0 ] || [ "$(dpkg --print-architecture)" != amd64 ]; then
	echo "This needs root, for debootstrap, and Debian on x86-64." >&2
	exit 1
fi

# logged COMMAND...: shows the output only if it fails.
logged() {
	"$@" >"$folder/step.log" 2>&1 || { cat "$folder/step.log" >&2 && exit 1; }
}

# The package itself is installed by the tests, in the running guest.
prepare_root() {
	if [ ! -e "$folder/bootstrapped" ]; then
		release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
		echo "Installing Debian $release into $root"
		rm -rf --one-file-system "$root"
		logged debootstrap --variant=minbase "$release" "$root"
		logged chroot "$root" apt-get update
		touch "$folder/bootstrapped"
	fi
	libraries=$(dpkg-deb -f "$package" Depends | tr , '\n' | awk '{ print $1 }')
	printf '#!/bin/sh\nexit 101\n' >"$root/usr/sbin/policy-rc.d" # start nothing on this host
	chmod +x "$root/usr/sbin/policy-rc.d"
	# shellcheck disable=SC2086 # lists of words
	logged chroot "$root" env DEBIAN_FRONTEND=noninteractive \
		apt-get install -y --no-install-recommends $guest_packages $libraries
	rm "$root/usr/sbin/policy-rc.d"
}

prepare_kernel() {
	if [ -z "${VM_KERNEL:-}" ]; then
		name=$(apt-cache depends linux-image-amd64 | awk '/Depends: linux-image/ { print $2 }')
		set -- "$folder/$name"_*.deb
		# shellcheck disable=SC2016 # for the inner shell
		[ -e "$1" ] || logged sh -c 'cd "$0" && apt-get download "$1"' "$folder" "$name"
		VM_KERNEL=$(ls "$folder/$name"_*.deb)
	fi
	kernel=$folder/$(basename "$VM_KERNEL" .deb)
	[ ! -e "$kernel/initrd" ] || return 0
	dpkg-deb -x "$VM_KERNEL" "$kernel"
	[ -e "$kernel/lib" ] || ln -s usr/lib "$kernel/lib"
	version=$(ls "$kernel/lib/modules")
	depmod -b "$kernel" "$version"

	# Debian's kernel needs modules to find its disk.
	early=$kernel/early
	mkdir -p "$early/dev" "$early/root"
	cp /bin/busybox "$early"
	cp tests/vm/init.sh "$early/init"
	modprobe -d "$kernel" -S "$version" --show-depends -a virtio_pci virtio_blk crc32c ext4 |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
		cp "$module" "$early"
		basename "$module"
	done >"$early/modules"
	(cd "$early" && find . | cpio --quiet -o -H newc) >"$kernel/initrd"
}

make_disk() {
	rm -rf "$root/opt/test" "$root/usr/lib/modules" "$folder/disk"
	mkdir -p "$root/opt/test"
	cp -al "$kernel/lib/modules" "$root/usr/lib/modules"
	cp -R --parents tests/pyproject.toml tests/vm tests/e2e deploy "$root/opt/test"
	cp "$package" "$root/opt/test/strayflow.deb"
	for option; do echo "$option"; done >"$root/opt/test/options"
	cp tests/vm/vm-test.service "$root/etc/systemd/system"
	logged mke2fs -t ext4 -d "$root" "$folder/disk" 4G
}

# The first serial port is the console, and the second carries the tests' output.
boot() {
	timeout 3600 qemu-system-x86_64 -nodefaults -nic none -display none -no-reboot \
		-accel tcg -cpu max -smp 2 -m 2G -drive "file=$folder/disk,format=raw,if=virtio" \
		-kernel "$kernel"/boot/vmlinuz-* -initrd "$kernel/initrd" \
		-append "console=ttyS0 panic=-1 mitigations=off systemd.unit=vm-test.service" \
		-serial "file:$folder/console.log" -serial stdio </dev/null | tee "$folder/tests.log"
	rm "$folder/disk"
}

mkdir -p "$folder"
prepare_root
prepare_kernel
make_disk "$@"
echo "Booting $(basename "$kernel"); its console is $folder/console.log"
boot
grep -q '^pytest exited with 0' "$folder/tests.log"
