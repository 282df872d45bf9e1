#!/usr/bin/env bash
# Takes promtool out of the system's package into a folder. Installing the
# package would start a Prometheus server, and conda-forge's has no promtool.
set -euo pipefail
target=$(cd "$1" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

[ "$(id -u)" != 0 ] || apt-get update -qq
# Newer releases have it in a package of its own.
apt-get download -qq promtool 2>/dev/null || apt-get download -qq -o APT::Sandbox::User="$(id -un)" prometheus
dpkg-deb --extract ./*.deb .
cp usr/bin/promtool "$target/"
