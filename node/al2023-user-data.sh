#!/bin/sh
# User data for EKS's Amazon Linux 2023, from AMI v20251023: a text/x-shellscript part beside your NodeConfig.
# It fits the kubelet's reservation to this machine. See docs/reservations.md.

profile='openshift'
# Where you keep a Linux build of lifeboat, and its checksum. Neither is used if the image has the binary.
url=''
sha256=''

binary=/usr/local/bin/lifeboat
target=/etc/eks/nodeadm.d/50-lifeboat.yaml

download() {
	curl --fail --silent --show-error --location --max-time 60 --output "$binary.part" --url "$url" &&
		echo "$sha256  $binary.part" | sha256sum --check --quiet &&
		install -m 0755 "$binary.part" "$binary"
}

# An image can hold the file of a larger machine, with which the kubelet would not start.
rm -f "$target"
{ [ -x "$binary" ] || download; } &&
	timeout --kill-after 5 30 "$binary" reserve --local --profile "$profile" \
		--kubelet-config /etc/kubernetes/kubelet/config.json --output nodeadm --write "$target" ||
	echo 'lifeboat: no reservation was written, so the kubelet keeps its defaults' >&2
rm -f "$binary.part"
exit 0
