"""Depsilo beside its peers, on one recorded corpus and with loopback only. Run `scripts/bench`."""
